package model

import (
	"regexp"
	"testing"
)

func FuzzPatternAgreesWithRegexp(f *testing.F) {
	for _, expression := range []string{"", "shop.orders", "shop.order.", "a|shop.orders", "s.*s", "k-1_"} {
		for _, name := range []string{"", "shop.orders", "SHOP_Orders", "shop\norders", "shopéorders", "ſhop\xfforders", "shop.order", "shop.orders2", "\u212a-1_"} {
			f.Add(expression, name)
		}
	}
	f.Fuzz(func(t *testing.T, expression, name string) {
		want, wantErr := regexp.Compile("(?i)^(?:" + expression + ")$")
		got, err := CompilePattern(expression)
		if (err == nil) != (wantErr == nil) || err == nil && got.MatchString(name) != want.MatchString(name) {
			t.Errorf("%q on %q: it differs from regexp (%v, %v)", expression, name, err, wantErr)
		}
	})
}
