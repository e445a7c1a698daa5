package debezium

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzPartsAreThoseOfEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`[]`, ` [1 ,true,null, -1.5e3]`, `["\\","\"]","\\\"[",""]`, `[{"a":"}","b":{"{":"\\"}},[["]"],"\"[["],{}]`, `[{"a":"\\\"}\\"},2]`,
		``, `[`, `["`, `["\`, `[{"a":"}`, `[[1]`, `[1`, `[}`, `{}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		got := []json.RawMessage{}
		whole := eachPart(text, '[', func(part []byte) { got = append(got, part) })
		var want []json.RawMessage
		if json.Unmarshal(text, &want) == nil && want != nil {
			equal(t, string(text), []any{got, whole}, []any{want, true})
		} else if whole && !bytes.Contains(text, []byte("]")) {
			t.Errorf("%q was taken for a whole array", text)
		}
	})
}
