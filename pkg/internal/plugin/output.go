package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"golang.org/x/term"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// outputFormat is the value of --output. Empty means text for people.
type outputFormat string

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(value string) error {
	*f = outputFormat(strings.ToLower(strings.TrimSpace(value)))
	if *f != "json" && *f != "yaml" {
		return errors.New("choose json or yaml")
	}
	return nil
}

func encode[T any](out io.Writer, format outputFormat, value T) error {
	if format == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	text, err := yaml.Marshal(value)
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

// show prints a result in the format asked for, or through text.
func show[T any](a *app, result T, text func()) error {
	if a.output != "" {
		return encode(a.Out, a.output, result)
	}
	text()
	return nil
}

// found says that a request exists already, and that --reason therefore comes too late.
func (a *app) found(request client.Object, reason, typedReason string) {
	if typedReason != "" && typedReason != reason {
		fmt.Fprintf(a.ErrOut, "%s exists, and keeps its reason %q\n", a.ref(request), reason)
		return
	}
	fmt.Fprintln(a.ErrOut, a.ref(request), "exists")
}

// typed fills in apiVersion and kind, which the client leaves empty.
func (a *app) typed(obj client.Object) client.Object {
	gvk, _ := a.client.GroupVersionKindFor(obj) // Every kind we handle is in the scheme.
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	obj.SetManagedFields(nil)
	return obj
}

// ref names an object as kubectl accepts it.
func (a *app) ref(obj client.Object) string {
	gvk, _ := a.client.GroupVersionKindFor(obj)
	return strings.ToLower(gvk.Kind) + "/" + obj.GetName()
}

// table prints aligned rows. Only the last column may be coloured.
func table(out io.Writer, rows [][]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // A Builder never fails.
	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	bold   colour = "1"
)

func paint(out io.Writer, c colour, text string) string {
	if _, ok := terminalWidth(out); !ok || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func terminalWidth(out io.Writer) (int, bool) {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0, false
	}
	width, _, err := term.GetSize(int(file.Fd()))
	return width, err == nil
}

// printable drops control characters but newlines: tenants choose their
// servers' names, and those reach the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
