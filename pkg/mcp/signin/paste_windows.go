package signin

import "golang.org/x/sys/windows"

// hasInput waits a moment for a console to have an event. A pipe always counts as ready.
func hasInput(file uintptr) bool {
	event, err := windows.WaitForSingleObject(windows.Handle(file), 100)
	return err != nil || event == windows.WAIT_OBJECT_0
}
