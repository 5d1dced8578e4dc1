package safefile

import (
	"errors"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"
)

func currentUser() (*windows.SID, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	return user.User.Sid, nil
}

// userOnly grants the current user everything, and inherits nothing. A folder hands that on to its files.
func userOnly(isFolder bool) (*windows.SECURITY_DESCRIPTOR, error) {
	user, err := currentUser()
	if err != nil {
		return nil, err
	}
	handedOn := ""
	if isFolder {
		handedOn = "OICI"
	}
	return windows.SecurityDescriptorFromString("D:P(A;" + handedOn + ";FA;;;" + user.String() + ")")
}

// newPrivate returns the arguments that create a private file or folder.
func newPrivate(path string, isFolder bool) (*uint16, *windows.SecurityAttributes, error) {
	sd, err := userOnly(isFolder)
	if err != nil {
		return nil, nil, err
	}
	attrs := windows.SecurityAttributes{SecurityDescriptor: sd}
	attrs.Length = uint32(unsafe.Sizeof(attrs))
	name, err := windows.UTF16PtrFromString(path)
	return name, &attrs, err
}

// MkdirPrivate makes a new folder whose files, whatever creates them, only the user can reach.
func MkdirPrivate(path string) error {
	name, attrs, err := newPrivate(path, true)
	if err != nil {
		return err
	}
	if err := windows.CreateDirectory(name, attrs); err != nil {
		return &fs.PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}

func create(path string, mode fs.FileMode) (*os.File, error) {
	if mode&0o077 != 0 {
		return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	}
	name, attrs, err := newPrivate(path, false)
	if err != nil {
		return nil, err
	}
	h, err := windows.CreateFile(name, windows.GENERIC_WRITE, windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE,
		attrs, windows.CREATE_NEW, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return os.NewFile(uintptr(h), path), nil
}

func inheritOwner(*os.File, string) error { return nil }

// SyncDir does nothing: Windows cannot flush a folder, and NTFS journals names.
func SyncDir(string) error { return nil }

// IsPrivate reports whether the ACL of the file at path admits only the user,
// the system and administrators.
func IsPrivate(path string) (bool, error) {
	user, err := currentUser()
	if err != nil {
		return false, err
	}
	sd, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return false, err
	}
	acl, _, err := sd.DACL()
	if err != nil || acl == nil {
		return false, err
	}
	for i := range uint32(acl.AceCount) {
		var ace *windows.ACCESS_ALLOWED_ACE
		if err := windows.GetAce(acl, i, &ace); err != nil {
			return false, err
		}
		sid := (*windows.SID)(unsafe.Pointer(&ace.SidStart))
		if ace.Header.AceType == windows.ACCESS_ALLOWED_ACE_TYPE && !sid.Equals(user) &&
			!sid.IsWellKnown(windows.WinLocalSystemSid) && !sid.IsWellKnown(windows.WinBuiltinAdministratorsSid) {
			return false, nil
		}
	}
	return true, nil
}

// MakePrivate takes the file at path away from everyone but the user.
func MakePrivate(path string) error {
	sd, err := userOnly(false)
	if err != nil {
		return err
	}
	acl, _, err := sd.DACL()
	if err != nil {
		return err
	}
	return windows.SetNamedSecurityInfo(path, windows.SE_FILE_OBJECT,
		windows.DACL_SECURITY_INFORMATION|windows.PROTECTED_DACL_SECURITY_INFORMATION, nil, nil, acl, nil)
}

// Writable reports whether the existing file lacks the read-only attribute.
func Writable(_ string, info fs.FileInfo) bool { return info.Mode().Perm()&0o200 != 0 }

// Alive reports whether a process with this id exists.
func Alive(pid int) bool {
	p, err := os.FindProcess(pid)
	if err != nil {
		return errors.Is(err, windows.ERROR_ACCESS_DENIED)
	}
	_ = p.Release()
	return true
}

// mayBeInUse includes a denial of access, which is what replacing an open file gives.
func mayBeInUse(err error) bool {
	return errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}

// openAlone fails if the file at path is open, or may not be deleted.
func openAlone(path string) error {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return err
	}
	h, err := windows.CreateFile(name, windows.DELETE, 0, nil, windows.OPEN_EXISTING, windows.FILE_ATTRIBUTE_NORMAL, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return windows.CloseHandle(h)
}
