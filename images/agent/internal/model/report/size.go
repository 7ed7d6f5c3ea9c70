package report

import "fmt"

// Size words an amount of bytes.
func Size(bytes uint64) string {
	units := []string{"B", "kB", "MB", "GB"}
	for bytes >= 10*1024 && len(units) > 1 {
		bytes, units = bytes/1024, units[1:]
	}
	return fmt.Sprintf("%d %s", bytes, units[0])
}
