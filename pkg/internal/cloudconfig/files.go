package cloudconfig

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"go.yaml.in/yaml/v3"
)

// file holds its entries undecoded, so that a fault in one spoils no other.
type file struct {
	Clouds map[string]yaml.Node `yaml:"clouds"`
}

// fromFiles reads one entry of clouds.yaml, with secure.yaml laid over it.
func (s Source) fromFiles(path, name string) (string, clouds.Cloud, error) {
	var entry clouds.Cloud
	public, err := readFile(path)
	if err != nil {
		return "", entry, err
	}
	known := slices.Sorted(maps.Keys(public.Clouds))
	if name == "" && len(known) == 1 {
		name = known[0]
	}
	node, ok := public.Clouds[name]
	switch {
	case len(known) == 0:
		return "", entry, fmt.Errorf(`%s has no entry under "clouds"`, path)
	case name == "":
		return "", entry, fmt.Errorf("%s has several clouds (%s): choose one with --cloud", path, strings.Join(known, ", "))
	case !ok:
		return "", entry, fmt.Errorf("%s has no cloud %q, only %s", path, name, strings.Join(known, ", "))
	}
	if err := node.Decode(&entry); err != nil {
		return "", entry, malformed(path, err)
	}

	securePath := cmp.Or(s.Getenv("OS_CLIENT_SECURE_FILE"), s.search("secure", filepath.Dir(path)))
	if securePath == "" {
		return name, entry, nil
	}
	secure, err := readFile(securePath)
	if node, ok := secure.Clouds[name]; ok {
		err = malformed(securePath, node.Decode(&entry))
	}
	return name, entry, err
}

func readFile(path string) (file, error) {
	var f file
	content, err := os.ReadFile(path)
	if err != nil {
		return f, err
	}
	return f, malformed(path, yaml.Unmarshal(content, &f))
}

var lineNumber = regexp.MustCompile(`line \d+`)

// malformed keeps only the line of a parser's message, which may quote a password.
func malformed(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s is malformed near %s", path, cmp.Or(lineNumber.FindString(err.Error()), "its start"))
}

// search returns the first file of that base name in the CLI's folders, or "".
func (s Source) search(base string, firstIn ...string) string {
	config := cmp.Or(s.Getenv("XDG_CONFIG_HOME"), filepath.Join(s.Getenv("HOME"), ".config"))
	for _, dir := range append(firstIn, ".", filepath.Join(config, "openstack"), "/etc/openstack") {
		for _, extension := range []string{".yaml", ".yml"} {
			if path := filepath.Join(dir, base+extension); exists(path) {
				return path
			}
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
