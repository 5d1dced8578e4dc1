package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// trace runs cmd under ptrace and injects the fault at the given step.
func trace(t testing.TB, cmd *exec.Cmd, fault Fault, step int) (injected bool, code int) {
	runtime.LockOSThread() // only the thread that started a tracee may steer it
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	if err := cmd.Start(); errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		Need(t, "this machine does not let a process trace its child: %v", err)
	} else if err != nil {
		t.Fatal(err)
	}
	// The loop below reaps the process, so this only collects its output.
	defer func() { _ = cmd.Wait() }()
	pid := cmd.Process.Pid
	tr := tracer{pid: pid, fault: fault, left: step, inCall: map[int]bool{}, failing: map[int]bool{}}
	for started := false; ; {
		var status unix.WaitStatus
		tid, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		signal := 0
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			t.Fatal(err)
		case !status.Stopped() && tid == pid:
			return tr.left <= 0, status.ExitStatus()
		case !status.Stopped():
			continue
		case !started:
			started = true
			options := unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_EXITKILL
			if err := unix.PtraceSetOptions(pid, options); err != nil {
				_ = cmd.Process.Kill()
				t.Fatal(err)
			}
		case status.StopSignal() == unix.SIGTRAP|0x80:
			tr.stop(tid)
		case status.StopSignal() != unix.SIGTRAP && status.StopSignal() != unix.SIGSTOP:
			signal = int(status.StopSignal()) // the two others announce a new thread
		}
		_ = unix.PtraceSyscall(tid, signal) // fails for a thread that has just been killed
	}
}

type tracer struct {
	pid, left       int // left counts the steps down to the fault
	fault           Fault
	inCall, failing map[int]bool // by thread
}

// stop handles a thread that is entering or leaving a system call.
func (tr *tracer) stop(tid int) {
	tr.inCall[tid] = !tr.inCall[tid]
	var regs unix.PtraceRegs
	if !tr.inCall[tid] && !tr.failing[tid] || unix.PtraceGetRegs(tid, &regs) != nil {
		return
	}
	if !tr.inCall[tid] {
		tr.failing[tid] = false
		regs.Rax = math.MaxUint64 - uint64(unix.ENOSPC) + 1
		_ = unix.PtraceSetRegs(tid, &regs)
		return
	}
	changes, needsSpace := classify(tid, &regs)
	if !changes || tr.fault == DiskFull && !needsSpace {
		return
	}
	tr.left--
	if tr.left > 0 {
		return
	}
	regs.Orig_rax = math.MaxUint64 // no such call, so the kernel does nothing
	_ = unix.PtraceSetRegs(tid, &regs)
	tr.failing[tid] = true
	if tr.fault == Kill {
		_ = unix.Kill(tr.pid, unix.SIGKILL)
	}
}

// classify says what the call that a thread is entering would do to the disk.
func classify(tid int, r *unix.PtraceRegs) (changes, needsSpace bool) {
	switch r.Orig_rax {
	case unix.SYS_WRITE, unix.SYS_PWRITE64, unix.SYS_WRITEV, unix.SYS_FALLOCATE, unix.SYS_SENDFILE:
		changes = isFile(tid, r.Rdi)
	case unix.SYS_COPY_FILE_RANGE, unix.SYS_SPLICE:
		changes = isFile(tid, r.Rdx)
	case unix.SYS_OPEN:
		return opens(tid, unix.AT_FDCWD, r.Rdi, r.Rsi)
	case unix.SYS_OPENAT:
		return opens(tid, int32(r.Rdi), r.Rsi, r.Rdx)
	case unix.SYS_MKDIRAT:
		changes = !exists(tid, int32(r.Rdi), r.Rsi)
	case unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_RENAME, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2,
		unix.SYS_LINKAT, unix.SYS_SYMLINKAT:
		changes = true
	case unix.SYS_UNLINK, unix.SYS_UNLINKAT, unix.SYS_FTRUNCATE, unix.SYS_FCHMOD, unix.SYS_FCHMODAT:
		return true, false
	}
	return changes, changes
}

func opens(tid int, dir int32, name, flags uint64) (changes, needsSpace bool) {
	creates := flags&unix.O_CREAT != 0 && !exists(tid, dir, name)
	return creates || flags&unix.O_TRUNC != 0, creates
}

func isFile(tid int, fd uint64) bool {
	link := fmt.Sprintf("/proc/%d/fd/%d", tid, fd)
	// The runtime's eventfd counts as regular too, but has no path.
	path, _ := os.Readlink(link)
	info, err := os.Stat(link)
	return err == nil && info.Mode().IsRegular() && filepath.IsAbs(path)
}

// exists looks for the path at an address in a thread's memory.
func exists(tid int, dir int32, addr uint64) bool {
	var name []byte
	for word := make([]byte, 8); !bytes.Contains(name, []byte{0}); name = append(name, word...) {
		if n, _ := unix.PtracePeekData(tid, uintptr(addr)+uintptr(len(name)), word); n < len(word) {
			word[n] = 0 // the end of a mapping
		}
	}
	path := unix.ByteSliceToString(name)
	switch {
	case filepath.IsAbs(path):
	case dir == unix.AT_FDCWD:
		path = fmt.Sprintf("/proc/%d/cwd/%s", tid, path)
	default:
		path = fmt.Sprintf("/proc/%d/fd/%d/%s", tid, dir, path)
	}
	_, err := os.Lstat(path)
	return err == nil
}
