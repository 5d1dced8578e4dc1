//go:build !linux

package early

func relaxTimers() {}
