package importing

import (
	"cmp"
	"fmt"
	"strings"
)

// findings collects the sentences of a check, and the first error that kept it from asking.
type findings struct {
	sentences []string
	err       error
}

func (f *findings) add(format string, args ...any) {
	f.sentences = append(f.sentences, fmt.Sprintf(format, args...))
}

func (f *findings) fail(err error) { f.err = cmp.Or(f.err, err) }

// name returns a function that adds the sentence, with the names for its last %s, if there are any.
func (f *findings) name(sentence string, args ...any) func([]string, error) {
	return func(names []string, err error) {
		if f.fail(err); err == nil && len(names) > 0 {
			f.add(sentence, append(args, some(names))...)
		}
	}
}

// some keeps a message readable however many there are.
func some(names []string) string {
	const most = 20
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
