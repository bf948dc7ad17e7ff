package main

import (
	"errors"
	"fmt"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

const modulePrefix = "github.com/rackyard/rackyard/"

func goFacts() ([]string, error) {
	listed, err := packages.Load(&packages.Config{Mode: packages.NeedName}, "work")
	if err != nil {
		return nil, err
	}
	var public []string
	for _, p := range listed {
		if p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			public = append(public, p.PkgPath)
		}
	}
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, public...)
	if err != nil {
		return nil, err
	} else if packages.PrintErrors(loaded) > 0 {
		return nil, errors.New("the exported packages do not compile")
	}
	var facts []string
	for _, p := range loaded {
		facts = append(facts, packageFacts(p.Types)...)
	}
	return facts, nil
}

// A Go fact is one exported name with its type. An interface is one fact, since
// adding a method breaks those who implement it.
func packageFacts(pkg *types.Package) []string {
	var facts []string
	add := func(format string, args ...any) {
		facts = append(facts, strings.TrimPrefix(pkg.Path(), modulePrefix)+" "+fmt.Sprintf(format, args...))
	}
	spell := func(t types.Type) string {
		return strings.ReplaceAll(types.TypeString(unnamed(t), types.RelativeTo(pkg)), modulePrefix, "")
	}

	for _, name := range pkg.Scope().Names() {
		switch obj := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			if obj.Exported() {
				add("const %s %s = %s", name, spell(obj.Type()), obj.Val().ExactString())
			}
		case *types.TypeName:
			if obj.Exported() {
				typeFacts(obj, spell, add)
			}
		default:
			if obj.Exported() {
				add("%s %s", name, spell(obj.Type()))
			}
		}
	}
	return facts
}

func typeFacts(obj *types.TypeName, spell func(types.Type) string, add func(string, ...any)) {
	name := obj.Name()
	switch underlying := obj.Type().Underlying().(type) {
	case *types.Struct:
		add("type %s struct", spell(obj.Type()))
		for field := range underlying.Fields() {
			if field.Exported() {
				add("field %s.%s %s", name, field.Name(), spell(field.Type()))
			}
		}
	default:
		add("type %s %s", spell(obj.Type()), spell(underlying))
	}
	if named, ok := obj.Type().(*types.Named); ok {
		for method := range named.Methods() {
			if method.Exported() {
				add("method (%s) %s %s", spell(method.Signature().Recv().Type()), method.Name(), spell(method.Type()))
			}
		}
	}
}

// unnamed drops the names of a plain function's parameters, which no caller sees.
func unnamed(t types.Type) types.Type {
	signature, ok := t.(*types.Signature)
	if !ok || signature.TypeParams().Len() > 0 {
		return t
	}
	strip := func(tuple *types.Tuple) *types.Tuple {
		var stripped []*types.Var
		for v := range tuple.Variables() {
			stripped = append(stripped, types.NewParam(v.Pos(), nil, "", v.Type()))
		}
		return types.NewTuple(stripped...)
	}
	return types.NewSignatureType(nil, nil, nil, strip(signature.Params()), strip(signature.Results()), signature.Variadic())
}
