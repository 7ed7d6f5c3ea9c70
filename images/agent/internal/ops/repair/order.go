package repair

import (
	"errors"
	"os"

	"pgkeel/agent/internal/decide"
	"pgkeel/agent/internal/host/disk"
	"pgkeel/agent/internal/host/paths"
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
func orderFile(action decide.Action) string {
	return paths.Run + "/repair-" + string(action) + ".json"
}

// Place hands the order to the agent.
func (o Order) Place(action decide.Action) error {
	if err := os.RemoveAll(failureFile); err != nil {
		return err
	}
	return disk.Save(orderFile(action), o)
}

// Ordered returns the action that has yet to be carried out, if any.
func Ordered() decide.Action {
	for _, action := range []decide.Action{decide.Mend, decide.Clone, decide.Renew} {
		if _, err := os.Stat(orderFile(action)); err == nil {
			return action
		}
	}
	return ""
}

// Withdraw takes an order back. Work that has begun goes on.
func Withdraw(action decide.Action) error { return os.RemoveAll(orderFile(action)) }

// Failure returns why the agent gave the last order up, if it did.
func Failure() error {
	if text, err := os.ReadFile(failureFile); err == nil {
		return errors.New(string(text))
	}
	return nil
}

// carryOut tries once: an order that stayed would keep the server from starting.
func carryOut(action decide.Action, work func(Order) error) error {
	order, err := disk.Load[Order](orderFile(action))
	if err == nil {
		err = work(order)
	}
	if err != nil {
		err = errors.Join(err, os.WriteFile(failureFile, []byte(err.Error()), 0o600))
	}
	return errors.Join(err, Withdraw(action))
}

// Mend carries out the order to patch the stopped server's pages.
func Mend() error {
	return carryOut(decide.Mend, func(o Order) error { return newKeep().patch(o.Patches) })
}

// SetAside keeps the damaged files of an order to replace all the data, if there is such an order.
func SetAside(action decide.Action) error {
	return carryOut(action, func(o Order) error { return newKeep().link(o.Files) })
}
