package early

import "syscall"

const timerSlackNanoseconds = 1_000_000

// relaxTimers lets the kernel end a sleep up to a millisecond late. Otherwise the runtime's monitor
// thread wakes about every 0.1 ms, which is a tenth of a short command's CPU time.
func relaxTimers() {
	// Where a sandbox or a build with cgo refuses this, ccp is only slower.
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, timerSlackNanoseconds, 0)
}
