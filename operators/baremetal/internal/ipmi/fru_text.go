package ipmi

import (
	"encoding/hex"
	"slices"
	"unicode/utf8"

	"github.com/bougou/go-ipmi/pkg/types"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/rackyard/rackyard/operators/baremetal/internal/bmc"
)

// The encodings of a field.
const (
	encodingBinary = iota
	encodingBCDPlus
	encodingSixBit
)

// fruFields are the first fields of an area. Those that it lacks are empty.
type fruFields struct {
	list [productSerialField + 1]types.FRUField
	// unicode means that the area's language is not English, so that its text may be UTF-16.
	unicode bool
}

func fieldsOf(area []byte, at int) (fields fruFields) {
	const english = 25 // So is 0.
	for i := range fields.list {
		if at >= len(area) {
			break
		}
		kind := types.TypeLength(area[at])
		end := at + 1 + int(kind.Length())
		if end > len(area) {
			break
		}
		fields.list[i], at = types.FRUField{TypeLength: kind, Data: area[at+1 : end]}, end
		fields.unicode = area[languageAt] != 0 && area[languageAt] != english
	}
	return fields
}

func (f fruFields) text(index int) string { return bmc.Clean(decodeField(f.list[index], f.unicode)) }

func decodeField(field types.FRUField, mayBeUTF16 bool) string {
	// Fields are padded with zeros, and an EEPROM that was never written holds ones.
	unpadded := field.Data
	for len(unpadded) > 0 && (unpadded[len(unpadded)-1] == 0 || unpadded[len(unpadded)-1] == 0xff) {
		unpadded = unpadded[:len(unpadded)-1]
	}
	isASCII := !slices.ContainsFunc(unpadded, func(b byte) bool { return b < ' ' || b > '~' })

	switch encoding := field.TypeLength.TypeCode(); {
	case len(unpadded) == 0:
		return ""
	case encoding == encodingSixBit:
		return field.String()
	case encoding == encodingBCDPlus:
		// go-ipmi takes the low half of each byte first. ipmitool and OpenBMC take the high half.
		swapped := slices.Clone(field.Data)
		for i, b := range swapped {
			swapped[i] = b<<4 | b>>4
		}
		return types.FRUFieldString(field.TypeLength, swapped)
	case isASCII: // Vendors write it whatever the type and the language say.
		return string(unpadded)
	case encoding == encodingBinary:
		return hex.EncodeToString(field.Data)
	case mayBeUTF16 && len(field.Data)%2 == 0:
		text, _ := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(field.Data) // It replaces what it can't read.
		return string(text)
	case utf8.Valid(unpadded):
		return string(unpadded)
	default:
		text, _ := charmap.ISO8859_1.NewDecoder().Bytes(unpadded) // Every byte is a character.
		return string(text)
	}
}
