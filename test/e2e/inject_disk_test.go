package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"pgkeel/test/cluster"
	"pgkeel/test/ledger"
)

const dataDisk = "/var/lib/pgkeel"

// walMark is a place in the WAL, with acknowledged commits after it.
type walMark struct{ lsn, file, offset string }

const endOfWAL = "SELECT lsn - '0/0', file_name, file_offset FROM pg_current_wal_flush_lsn() lsn, pg_walfile_name_offset(lsn);"

// parseMark takes the row of endOfWAL.
func parseMark(row string) walMark {
	place := strings.Split(row, "|")
	return walMark{place[0], place[1], place[2]}
}

// markWAL returns once the node has flushed the rows after the mark.
func (c lab) markWAL(t *testing.T, primary, node string, rows *ledger.Ledger) walMark {
	t.Helper()
	// The checkpoint puts off the next one, which would make the WAL at the mark needless.
	mark := parseMark(c.SQL(t, primary, "CHECKPOINT; "+endOfWAL))
	rows.AwaitWrites(t)
	if node != primary {
		c.awaitTrue(t, node, "pg_last_wal_receive_lsn() >= '"+c.SQL(t, primary, "SELECT pg_current_wal_flush_lsn()")+"'")
	}
	return mark
}

// script fails unless recovery would read the WAL at the mark. It runs at the top of the data disk.
func (m walMark) script(harm string) string {
	return fmt.Sprintf(`lsn=%s file=data/pg_wal/%s offset=%s
		redo=$(od --address-radix n --format u8 --skip-bytes 40 --read-bytes 8 data/global/pg_control)
		((redo <= lsn)) || { echo "a checkpoint has passed the mark" >&2; exit 1; }
		before=$(cksum <$file)
		%s
		[[ $(cksum <$file) != "$before" ]] || { echo "$file is as it was" >&2; exit 1; }`, m.lsn, m.file, m.offset, harm)
}

// read is a command that sums the first bytes after the mark, in that data directory.
func (m walMark) read(directory string) string {
	return fmt.Sprintf("dd <%s/pg_wal/%s bs=1 skip=%s count=256 status=none | cksum", directory, m.file, m.offset)
}

// damage overwrites 8 bytes, and leaves the WAL after them.
func (m walMark) damage() string {
	return m.script(`printf XXXXXXXX | dd of=$file bs=1 seek=$offset conv=notrunc status=none`)
}

// loseTail leaves zeros from the mark on, as does a disk that lied about its flushes.
func (m walMark) loseTail() string {
	return m.script(`for segment in data/pg_wal/????????????????????????; do
			[[ ! $segment < $file ]] || continue
			size=$(stat --format %s $segment)
			truncate --size $offset $segment
			truncate --size $size $segment
			offset=0
		done`)
}

// onDisk requires a script to succeed on the disk of a node that is off.
func (c lab) onDisk(t *testing.T, node, script string) string {
	t.Helper()
	output, err := c.OnDisk(t, node, script)
	require.NoError(t, err)
	return output
}

// snapshot copies the disk of a running node, as a hypervisor would. It returns once the disk lacks acknowledged rows.
func (c lab) snapshot(t *testing.T, node string, rows *ledger.Ledger) {
	t.Helper()
	thaw := c.freezeDisk(t, node, dataDisk)
	c.Snapshot(t, node)
	thaw()
	rows.AwaitWrites(t)
}

// rollBack returns a node that is off to its snapshot, and requires that this took WAL away.
func (c lab) rollBack(t *testing.T, node string) {
	t.Helper()
	const wal = "cat data/pg_wal/0* | cksum"
	before := c.onDisk(t, node, wal)
	c.RollBack(t, node)
	require.NotEqual(t, before, c.onDisk(t, node, wal), "the snapshot of %s has the same WAL", node)
}

// makeReadOnly aborts the file system's journal, as the kernel does after an I/O error. Only a reboot ends that.
func (c lab) makeReadOnly(t *testing.T, node string) (reboot func()) {
	t.Helper()
	reboot = undo(t, func() { c.powerOff(t, node)() })
	// mount reports the very error that it has caused.
	_, _ = c.SSH(node, "sudo mount -o remount,abort "+dataDisk, "")
	require.Regexp(t, "Read-only file system|Input/output error", c.refused(t, node, "sudo touch "+dataDisk+"/written", ""))
	return reboot
}

// slowDown lets a node's writes through only every two seconds, and shows that with writes of its own.
func (c lab) slowDown(t *testing.T, node string) (speedUp func()) {
	t.Helper()
	c.Run(t, node, fmt.Sprintf(`sudo systemd-run --unit slow --collect -p RuntimeMaxSec=%.0f -p 'ExecStopPost=-fsfreeze --unfreeze %s' \
		sh -c 'while fsfreeze --freeze %[2]s; do sleep 2; fsfreeze --unfreeze %[2]s; sleep 0.1; done'`, cluster.Patience.Seconds(), dataDisk))
	stop := undo(t, func() { _, _ = c.SSH(node, "sudo systemctl stop slow", "") })
	cluster.Eventually(t, "a write has had to wait", func() error {
		began := time.Now()
		if c.Run(t, node, "sudo touch "+dataDisk); time.Since(began) < time.Second {
			return fmt.Errorf("it took %s", time.Since(began))
		}
		return nil
	})
	return func() {
		t.Helper()
		c.Run(t, node, "systemctl is-active slow")
		stop()
	}
}
