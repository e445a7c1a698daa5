package debezium

import "bytes"

// A schema history is mostly descriptions of tables that later records replace. encoding/json takes
// seconds to step over those. These functions only find where values end, and check nothing inside them.

// eachPart passes the parts of an object or array to visit: keys, with their quotes, and values in turn.
// It reports whether text is one that opens with that bracket and is closed.
func eachPart(text []byte, opening byte, visit func(part []byte)) bool {
	if text = skipSeparators(text); len(text) == 0 || text[0] != opening {
		return false
	}
	for text = skipSeparators(text[1:]); len(text) > 0 && text[0] != closing(opening); {
		n := valueLength(text)
		if n <= 0 {
			return false
		}
		visit(text[:n])
		text = skipSeparators(text[n:])
	}
	return len(text) > 0
}

// pick returns the values of some keys of an object, which are given with their quotes. A null or absent one is nil.
func pick(object []byte, keys [4]string) (values [4][]byte, whole bool) {
	var key []byte
	whole = eachPart(object, '{', func(part []byte) {
		if key == nil {
			key = part
			return
		}
		for i := range keys {
			if string(key) == keys[i] && string(part) != "null" {
				values[i] = part
			}
		}
		key = nil
	})
	return values, whole
}

func closing(opening byte) byte {
	if opening == '[' {
		return ']'
	}
	return '}'
}

func skipSeparators(text []byte) []byte {
	for len(text) > 0 && (text[0] <= ' ' || text[0] == ',' || text[0] == ':') {
		text = text[1:]
	}
	return text
}

// valueLength is not positive for a value that does not end.
func valueLength(text []byte) int {
	switch text[0] {
	case '{', '[':
		return nestedLength(text)
	case '"':
		for at := 1; ; at++ {
			n := bytes.IndexByte(text[at:], '"')
			if n < 0 {
				return -1
			}
			if at += n; !escaped(text, at) {
				return at + 1
			}
		}
	}
	return bytes.IndexAny(text, ",]} \t\r\n")
}

func escaped(text []byte, at int) bool {
	return (at-len(bytes.TrimRight(text[:at], `\`)))%2 == 1
}

// nestedLength leaps from bracket to bracket. One is inside a string if an odd number of quotes comes before it.
func nestedLength(text []byte) int {
	depth, quotes, end := 1, 0, 0
	for at := 1; ; {
		if end < at {
			if end = at + bytes.IndexByte(text[at:], closing(text[0])); end < at {
				return -1
			}
		}
		next, step := end, -1
		if n := bytes.IndexByte(text[at:end], text[0]); n >= 0 {
			next, step = at+n, 1
		}
		if quotes += countQuotes(text[at:next]); quotes%2 == 0 {
			depth += step
		}
		if at = next + 1; depth == 0 {
			return at
		}
	}
}

func countQuotes(text []byte) int {
	n := bytes.Count(text, []byte{'"'})
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 || at+1 == len(text) {
			return n
		}
		if text[at+1] == '"' {
			n--
		}
		text = text[at+2:]
	}
}
