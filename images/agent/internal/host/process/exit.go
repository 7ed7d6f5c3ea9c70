package process

import (
	"errors"

	"golang.org/x/sys/unix"
)

// AwaitExit returns when the process has ended, even if it is no child.
func AwaitExit(pid int) error {
	const forever = -1
	for {
		if _, err := ended(pid, forever); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Ended counts a process that its parent has yet to reap.
func Ended(pid int) bool {
	gone, _ := ended(pid, 0) // in doubt, it runs
	return gone
}

func ended(pid, milliseconds int) (bool, error) {
	handle, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	defer unix.Close(handle)
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}, milliseconds)
	return ready > 0, err
}
