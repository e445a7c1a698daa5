package model_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cdcwatch/monitor/model"
)

const (
	uuidA = "3e11fa47-71ca-11e1-9e33-c80aa9429562"
	uuidB = "8c4d0f1a-0000-4000-8000-00000000000b"
)

func parse(t *testing.T, text string) model.GTIDSet {
	t.Helper()
	set, err := model.ParseGTIDSet(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// naive holds each GTID by its text.
type naive map[string]bool

func (n naive) where(keep func(string) bool) naive {
	kept := maps.Clone(n)
	maps.DeleteFunc(kept, func(gtid string, _ bool) bool { return !keep(gtid) })
	return kept
}

// randomSet writes overlapping ranges in any order.
func randomSet(random *rand.Rand, sources []string) (string, naive) {
	var parts []string
	members := naive{}
	for range random.IntN(6) {
		source, first := sources[random.IntN(len(sources))], 1+random.IntN(20)
		last, separator := first+random.IntN(5), ":"
		if strings.Count(source, "-") == 1 {
			first, separator = 1, "-"
			parts = append(parts, fmt.Sprintf("%s-%d", source, last))
		} else {
			parts = append(parts, fmt.Sprintf("%s:%d-%d", source, first, last))
		}
		for n := first; n <= last; n++ {
			members[fmt.Sprint(source, separator, n)] = true
		}
	}
	return strings.Join(parts, ",\n"), members
}

func wantMembers(t *testing.T, what string, got model.GTIDSet, want naive) {
	t.Helper()
	if members := slices.Sorted(got.All()); !slices.Equal(members, slices.Sorted(maps.Keys(want))) || got.Count() != int64(len(want)) || got.Empty() != (len(want) == 0) {
		t.Fatalf("%s = %s, want %v", what, got, want)
	}
	var back model.GTIDSet
	if text, _ := got.MarshalText(); back.UnmarshalText(text) != nil || !back.Equal(got) {
		t.Fatalf("%s = %s, which reads back as %s", what, got, back)
	}
}

func TestGTIDSetAgreesWithANaiveSet(t *testing.T) {
	flavours := map[string][]string{
		"MySQL":   {uuidA, uuidB},
		"tagged":  {uuidA, uuidA + ":batch", uuidA + ":fix_1", uuidB + ":batch"},
		"MariaDB": {"0-1", "0-2", "1-1", "10-1"},
	}
	for name, sources := range flavours {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			for range 500 {
				textA, inA := randomSet(random, sources)
				textB, inB := randomSet(random, sources)
				a, b := parse(t, textA), parse(t, textB)
				onlyA, either := inA.where(func(gtid string) bool { return !inB[gtid] }), maps.Clone(inA)
				maps.Copy(either, inB)

				wantMembers(t, textA+" minus "+textB, a.Minus(b), onlyA)
				wantMembers(t, textA+" with "+textB, a.Union(b), either)
				wantMembers(t, "after use, "+textA, a, inA)
				wantMembers(t, "after use, "+textB, b, inB)
				if got, want := b.Contains(a), len(onlyA) == 0; got != want {
					t.Fatalf("%s contains %s = %t, want %t", b, a, got, want)
				}
				if got, want := a.Equal(b), maps.Equal(inA, inB); got != want {
					t.Fatalf("%s equals %s = %t, want %t", a, b, got, want)
				}
				var byOrigin model.GTIDSet
				for _, origin := range a.Origins() {
					byOrigin = byOrigin.Union(a.Of(origin))
				}
				wantMembers(t, "the origins of "+textA, byOrigin, inA)
			}
		})
	}
}

func TestGTIDSetText(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "",
		uuidA + ":7":                          uuidA + ":7-7",
		strings.ToUpper(uuidA) + ":4-6:1-3":   uuidA + ":1-6",
		uuidB + ":1-2,\n" + uuidA + ":1-3:5":  uuidA + ":1-3:5-5," + uuidB + ":1-2",
		uuidA + ":1-20:tag1:1":                uuidA + ":1-20," + uuidA + ":tag1:1-1",
		"1-2-30, 0-1-9":                       "0-1-9,1-2-30",
		"4294967295-4294967295-9007199254741": "4294967295-4294967295-9007199254741",
	} {
		if got := parse(t, text).String(); got != want {
			t.Errorf("%q is written %q, want %q", text, got, want)
		}
	}
}

func TestMalformedGTIDSetIsAnError(t *testing.T) {
	for _, text := range []string{
		"x", uuidA, uuidA + ":", uuidA + ":5-3", uuidA + ":one-two", "nouuid:1-2", "0-1", "0-1-x", "0-1-3..x", "0-1-9..3",
		"0-1-18446744073709551615", uuidA + ":1-9223372036854775807",
	} {
		if got, err := model.ParseGTIDSet(text); err == nil {
			t.Errorf("%q was read as %q, want an error", text, got)
		}
	}
}

func TestAfter(t *testing.T) {
	cases := []struct{ name, executed, offset, want string }{
		{"MySQL fills gaps", uuidA + ":1-9", uuidA + ":1-3:6", uuidA + ":4-5:7-9"},
		{"MySQL sends a new origin whole", uuidA + ":1-3," + uuidB + ":1-2", uuidA + ":1-3", uuidB + ":1-2"},
		{"MariaDB goes by the domain", "0-1-9,0-2-12", "0-2-10", "0-2-11..12"},
		{"MariaDB keeps domains apart", "1-1-5,10-1-20", "10-1-20", "1-1-5"},
	}
	for _, tc := range cases {
		if got := parse(t, tc.executed).After(parse(t, tc.offset)); !got.Equal(parse(t, tc.want)) {
			t.Errorf("%s: After = %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestNext(t *testing.T) {
	cases := []struct {
		name, set string
		origin    model.HostID
		want      string
	}{
		{"known origin", uuidA + ":1-3:7", uuidA, uuidA + ":8"},
		{"new origin", uuidA + ":1-3", uuidB, uuidB + ":1"},
		{"tags count apart", uuidA + ":1-3:batch:1-9", uuidA, uuidA + ":4"},
		{"MariaDB", "5-1-9", "1", "5-1-10..10"},
		{"a new MariaDB master goes on in the domain", "5-1-9", "2", "5-2-10..10"},
	}
	for _, tc := range cases {
		if got := parse(t, tc.set).Next(tc.origin); !got.Equal(parse(t, tc.want)) {
			t.Errorf("%s: Next = %s, want %s", tc.name, got, tc.want)
		}
	}
}
