package repair

import (
	"encoding/json"
	"errors"
	"os"

	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
	"pgkeel/agent/internal/model/action"
	"pgkeel/agent/internal/service/postgres/page"
)

// Order is what `pgkeel repair` leaves for a node's agent, which stops the server when its turn has
// come. It lasts until it is carried out or withdrawn, and not through a reboot.
type Order struct {
	// Files are the damaged ones, which are to be kept.
	Files   []page.File
	Patches []Patch
}

const failureFile = paths.Run + "/repair-failure"

// The action is in the name, since the agent looks for an order all the time.
func orderFile(how action.Name) string {
	return paths.Run + "/repair-" + string(how) + ".json"
}

// Place hands the order to the agent.
func (o Order) Place(how action.Name) error {
	if err := os.RemoveAll(failureFile); err != nil {
		return err
	}
	return disk.Save(orderFile(how), o)
}

var orderable = []action.Name{action.RepairPages, action.Clone, action.Reinitialize}

// DropDamagedOrders keeps a damaged file from stopping the server. `pgkeel repair` then reports the failure.
func DropDamagedOrders() (err error) {
	for _, how := range orderable {
		if _, damage := disk.Load[json.RawMessage](orderFile(how)); errors.Is(damage, disk.ErrDamaged) {
			err = errors.Join(err, os.WriteFile(failureFile, []byte(damage.Error()), 0o600), disk.SetAside(orderFile(how), damage))
		}
	}
	return err
}

// Ordered returns the action that has yet to be carried out, if any.
func Ordered() action.Name {
	for _, how := range orderable {
		if _, err := os.Stat(orderFile(how)); err == nil {
			return how
		}
	}
	return ""
}

// Withdraw takes an order back. Work that has begun goes on.
func Withdraw(how action.Name) error { return os.RemoveAll(orderFile(how)) }

// Failure returns why the agent gave the last order up, if it did.
func Failure() error {
	if text, err := os.ReadFile(failureFile); err == nil {
		return errors.New(string(text))
	}
	return nil
}

// carryOut tries once: an order that stayed would keep the server from starting.
func carryOut(how action.Name, work func(Order) error) error {
	order, err := disk.Load[Order](orderFile(how))
	if err == nil {
		err = work(order)
	}
	if err != nil {
		err = errors.Join(err, os.WriteFile(failureFile, []byte(err.Error()), 0o600))
	}
	return errors.Join(err, Withdraw(how))
}

// ApplyPatches carries out the order to patch the stopped server's pages.
func ApplyPatches() error {
	return carryOut(action.RepairPages, func(o Order) error { return newQuarantine().patch(o.Patches) })
}

// SetAside keeps the damaged files of an order to replace all the data, if there is such an order.
func SetAside(how action.Name) error {
	return carryOut(how, func(o Order) error { return newQuarantine().link(o.Files) })
}
