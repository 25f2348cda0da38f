package interop

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/bobbin-cluster/bobbin/internal/hadoop/protocol"
)

// firstOwnField is where Bobbin's own fields begin.
const firstOwnField = 1000

// A comparison walks both schemas in step. Our messages have names of their own, and one of them may
// stand for several of Hadoop's, so it is the path from a root that pairs them.
type comparison struct {
	paired   map[[2]protoreflect.FullName]bool
	reached  map[protoreflect.FullName]bool
	problems []string
}

// compareSchemas returns each way in which our schema departs from Hadoop's.
func compareSchemas(ours, theirs *protoregistry.Files) []string {
	c := comparison{paired: map[[2]protoreflect.FullName]bool{}, reached: map[protoreflect.FullName]bool{}}
	for _, method := range protocol.Methods() {
		service := find[protoreflect.ServiceDescriptor](theirs, stockServices[method.Protocol])
		stock := service.Methods().ByName(protoreflect.Name(method.Name))
		if stock == nil {
			c.report(service, "Hadoop has no method %s", method.Name)
			continue
		}
		c.messages(find[protoreflect.MessageDescriptor](ours, method.Request.FullName()), stock.Input())
		c.messages(find[protoreflect.MessageDescriptor](ours, method.Response.FullName()), stock.Output())
	}
	for name, stock := range stockMessages {
		c.messages(find[protoreflect.MessageDescriptor](ours, wirePackage.Append(name)), find[protoreflect.MessageDescriptor](theirs, stock))
	}
	ours.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		c.checkReached(file)
		return true
	})
	slices.Sort(c.problems)
	return slices.Compact(c.problems)
}

func find[D protoreflect.Descriptor](files *protoregistry.Files, name protoreflect.FullName) D {
	found, err := files.FindDescriptorByName(name)
	if err != nil {
		panic(fmt.Sprintf("the tables name %q: %v", name, err))
	}
	return found.(D)
}

func (c *comparison) report(where protoreflect.Descriptor, format string, args ...any) {
	c.problems = append(c.problems, fmt.Sprintf("%s: %s", where.FullName(), fmt.Sprintf(format, args...)))
}

// firstVisit records a pair, and reports whether it is new.
func (c *comparison) firstVisit(ours, theirs protoreflect.Descriptor) bool {
	pair := [2]protoreflect.FullName{ours.FullName(), theirs.FullName()}
	seen := c.paired[pair]
	c.paired[pair], c.reached[ours.FullName()] = true, true
	return !seen
}

func (c *comparison) messages(ours, theirs protoreflect.MessageDescriptor) {
	if !c.firstVisit(ours, theirs) {
		return
	}
	for i := range ours.Fields().Len() {
		field := ours.Fields().Get(i)
		switch stock := theirs.Fields().ByNumber(field.Number()); {
		case field.Number() >= firstOwnField && stock == nil:
			c.markOwn(field)
		case stock == nil:
			c.report(field, "Hadoop has no field %d in %s", field.Number(), theirs.Name())
		default:
			c.fields(field, stock)
		}
	}
}

// markOwn excuses the types that one of Bobbin's own fields leads to.
func (c *comparison) markOwn(field protoreflect.FieldDescriptor) {
	if enum := field.Enum(); enum != nil {
		c.reached[enum.FullName()] = true
	}
	if message := field.Message(); message != nil && c.firstVisit(message, message) {
		for i := range message.Fields().Len() {
			c.markOwn(message.Fields().Get(i))
		}
	}
}

func (c *comparison) fields(ours, theirs protoreflect.FieldDescriptor) {
	differs := func(what string, got, want any) bool {
		if got != want {
			c.report(ours, "%s is %v, but %s has %v", what, got, theirs.FullName(), want)
		}
		return got != want
	}
	// A map's entry has no names or labels of our choosing, and always carries both fields.
	if !ours.ContainingMessage().IsMapEntry() {
		differs("name", fold(ours.Name()), fold(theirs.Name()))
		differs("label", ours.Cardinality(), theirs.Cardinality())
	}
	differs("packing", ours.IsPacked(), theirs.IsPacked())
	if differs("type", ours.Kind(), theirs.Kind()) {
		return
	}
	if ours.Message() != nil {
		c.messages(ours.Message(), theirs.Message())
		return
	}
	differs("default", defaultOf(ours), defaultOf(theirs))
	if ours.Enum() != nil {
		c.enums(ours.Enum(), theirs.Enum())
	}
}

// defaultOf is what a reader sees when the field is absent, whether that is declared or implied.
func defaultOf(field protoreflect.FieldDescriptor) string {
	return fmt.Sprint(field.Default().Interface())
}

func (c *comparison) enums(ours, theirs protoreflect.EnumDescriptor) {
	if !c.firstVisit(ours, theirs) {
		return
	}
	for i := range ours.Values().Len() {
		value := ours.Values().Get(i)
		switch stock := theirs.Values().ByNumber(value.Number()); {
		case stock == nil:
			c.report(value, "Hadoop has no value %d in %s", value.Number(), theirs.Name())
		case !sameValueName(value, stock):
			c.report(value, "Hadoop calls %d %s", value.Number(), stock.Name())
		}
	}
}

// sameValueName matches our ENUM_NAME_X with Hadoop's X or PREFIX_X.
func sameValueName(ours, theirs protoreflect.EnumValueDescriptor) bool {
	x, ok := strings.CutPrefix(fold(ours.Name()), fold(ours.Parent().Name()))
	for rest := string(theirs.Name()); ok; _, rest, ok = strings.Cut(rest, "_") {
		if fold(protoreflect.Name(rest)) == x {
			return true
		}
	}
	return false
}

func fold(name protoreflect.Name) string {
	return strings.ToLower(strings.ReplaceAll(string(name), "_", ""))
}

// A scope is a file or a message.
type scope interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
}

func (c *comparison) checkReached(s scope) {
	check := func(d protoreflect.Descriptor) {
		if !c.reached[d.FullName()] {
			c.report(d, "never compared: no method and no entry in stockMessages leads here")
		}
	}
	for i := range s.Enums().Len() {
		check(s.Enums().Get(i))
	}
	for i := range s.Messages().Len() {
		check(s.Messages().Get(i))
		c.checkReached(s.Messages().Get(i))
	}
}
