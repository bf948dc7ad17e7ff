package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"golang.org/x/term"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rackyard/rackyard/internal/plaintext"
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
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	// JSON leaves DEL, C1 and the bidirectional controls as they are. YAML refuses some of them, and a terminal obeys others.
	text := escapeUnsafe(encoded) + "\n"
	if format != "json" {
		if encoded, err = yaml.JSONToYAML([]byte(text)); err != nil {
			return err
		}
		text = plaintext.Clean(string(encoded))
	}
	_, err = io.WriteString(out, text)
	return err
}

func escapeUnsafe(encodedJSON []byte) string {
	var escaped strings.Builder
	for _, r := range string(encodedJSON) {
		if r != '\n' && r <= '\uffff' && plaintext.Unsafe(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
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

func oneLine(text string) string { return plaintext.Line(text) }

// some joins the first few names, and counts the rest.
func some(names []string) string {
	const shown = 6
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
