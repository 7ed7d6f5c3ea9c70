// Command pgkeel is the agent of a node, and the operator's way to talk to it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"pgkeel/agent/internal/ops/jobs"
)

type command struct {
	name, usage, summary string
	run                  func(ctx context.Context, args []string) error
}

var commands = []command{
	{"status", "[--json]", "show the cluster; exits 0 healthy, 1 degraded, 2 not taking writes, 3 unknown", showStatus},
	{"switchover", "[--to NODE] [--terminate-after 30s]", "move the primary role while the pooler holds its clients", switchover},
	{"pause", "", "hold automatic failover", pause},
	{"resume", "", "allow automatic failover again", resume},
	{"promote", "--force [--yes]", "make this node primary, even if commits are lost", promote},
	{"cutover", "[--check] [--back] [--force]", "end an import or a standby cluster's following, and take the writes; or give them back", cutover},
	{"import", "--restart DATABASE", "drop this cluster's copy of an imported database, and copy it again", restartImport},
	{"drain", "[--cancel]", "take this node out of service, so that its machine can go", drain},
	{"backup", "[--full|--list|--wal]", "take a backup, list them, or archive the latest WAL", takeBackup},
	{"retire", "[--cancel | --force] [--yes]", "shut all clients out, so that a standby cluster takes over with no commit lost", retire},
	{"drill", "", "restore the newest backup into scratch space, and check it", drill},
	{"dump", "[--to FOLDER] [--jobs N]", "dump the roles and all databases, in parallel, on a standby", makeDump},
	{"verify", "", "check the checksum of every page on every node", verifyCluster},
	{"repair", "[--block-commits]", "repair damaged pages from a node that has them clean", repairCluster},
	{"kept", "[--read NAME]", "list this node's kept copies of the data, or run psql on one", keptCopies},
	{"wait", "[--timeout 3m]", "wait until the cluster is healthy and has taken a write", wait},
	{"replay", "capture|run", "record the statements of a period, or run them on another cluster", replayWorkload},
	{"configure", "", "install the spec and secrets on standard input (Terraform runs this)", configure},
	{"fetch", "", "install a newer spec and secrets from AWS or a peer (systemd runs this)", fetchConfiguration},
	{"agent", "", "run the agent (systemd runs this)", runAgent},
	{"scan", "", "check this node's pages, and print JSON (verify runs this)", scanNode},
	{"mend", "HOW", "have this node's agent repair it (repair runs this)", repairNode},
	{"copy-primary", "", "do the copying of a clone (systemd runs this)", copyPrimary},
	{"post-mortem", "", "keep the file that a standby has died of (systemd runs this)", postMortem},
	{"haproxy-config", "", "print HAProxy's configuration (systemd runs this)", haproxyConfig},
	{"keepalived-config", "FILE", "write keepalived's configuration (systemd runs this)", keepalivedConfig},
	{"pgbackrest-push", "FILE", "archive a file of WAL (PostgreSQL runs this)", pushWAL},
	{"pgbackrest-fetch", "FILE PATH", "get a file of WAL from a standby cluster's source (PostgreSQL runs this)", fetchWAL},
	{"repmgr-hook", "HOOK", "answer repmgr (repmgr runs this)", repmgrHook},
}

// exitUsage is EX_USAGE, which no script can take for a state of the cluster.
const exitUsage = 64

// exitError ends the program with that code. What there was to say has been said.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit code ", int(e)) }

func main() {
	log.SetFlags(0)
	for _, variable := range os.Environ() { // a DBA's PGHOST or PGSERVICE must not redirect pgkeel
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name) // fails only for an invalid name
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Without this, a job whose reader has gone would die before it has tidied up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := dispatch(jobs.WhileAttached(ctx), os.Args[1:])
	stop()

	var code exitError
	if err != nil && !errors.As(err, &code) {
		log.Print("pgkeel: ", err)
		code = 1
	}
	os.Exit(int(code))
}

func dispatch(ctx context.Context, args []string) error {
	for _, command := range commands {
		if len(args) > 0 && args[0] == command.name {
			return command.run(ctx, args[1:])
		}
	}
	help := len(args) > 0 && slices.Contains([]string{"help", "-h", "--help"}, args[0])
	if len(args) > 0 && !help {
		log.Printf("pgkeel: there is no command %q\n\n", args[0])
	}
	log.Print("Usage: pgkeel COMMAND\n\n")
	for _, command := range commands {
		log.Printf("  %-46s %s", command.name+" "+command.usage, command.summary)
	}
	if help {
		return nil
	}
	return exitError(exitUsage)
}

// parse reads the flags that define declares, and refuses any other number of arguments than want.
func parse(args []string, want int, define func(*flag.FlagSet)) error {
	flags := flag.NewFlagSet("pgkeel "+os.Args[1], flag.ContinueOnError)
	if define != nil {
		define(flags)
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return exitError(0)
	case err != nil:
		return exitError(exitUsage)
	case flags.NArg() != want:
		log.Printf("%s takes %d arguments besides its flags, not %q; see `pgkeel help`", flags.Name(), want, flags.Args())
		return exitError(exitUsage)
	default:
		return nil
	}
}
