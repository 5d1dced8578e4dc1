package signin

import (
	"os"

	"golang.org/x/sys/windows"
)

// hasInput waits a moment for a console to have an event. A pipe always counts as ready.
func hasInput(file *os.File) bool {
	event, err := windows.WaitForSingleObject(windows.Handle(file.Fd()), 100)
	return err != nil || event == windows.WAIT_OBJECT_0
}
