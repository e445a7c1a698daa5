package configs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
)

// Far above what a config needs. Decoding takes quadratic time in both.
const (
	maxKeys  = 100
	maxDepth = 20
)

// textYAML keeps every scalar as the text that was typed, so that a password such as 007 or no arrives unchanged.
type textYAML struct{}

func (t textYAML) Decoder(string) (viper.Decoder, error) { return t, nil }

func (textYAML) Decode(text []byte, into map[string]any) error {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return errors.New("the file is empty")
	case err != nil && strings.Contains(err.Error(), "unknown anchor"):
		// The message would quote the value, which may be a password.
		return errors.New("a value starts with * and names no anchor: put it in quotes")
	case err != nil && strings.Contains(err.Error(), "expected alphabetic or numeric character"):
		return fmt.Errorf("%w: put a value that starts with * or & in quotes", err)
	case err != nil:
		return errors.Join(err, pastedBadly(text))
	case document.Content[0].Kind != yaml.MappingNode:
		return errors.New("the file must hold keys such as clusters and connect")
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return errors.New("the file holds a second YAML document, after ---")
	}
	if err := keepText(document.Content[0], "", 0); err != nil {
		return err
	}
	if err := document.Decode(&into); err != nil {
		return err
	}
	keepEmptyMaps(into)
	return nil
}

// pastedBadly names what a file that does not parse may have picked up from an editor or a web page. YAML's own errors do not.
func pastedBadly(text []byte) error {
	number := 0
	for line := range strings.Lines(string(text)) {
		number++
		switch indent := strings.TrimLeft(line, " "); {
		case strings.HasPrefix(indent, "\t"):
			return fmt.Errorf("line %d is indented with a tab: use spaces", number)
		case strings.HasPrefix(indent, "```"):
			return fmt.Errorf("line %d is a Markdown fence: take it out", number)
		case strings.Contains(line, "\u00a0"):
			return fmt.Errorf("line %d has a no-break space: type a plain one in its place", number)
		case !utf8.ValidString(line):
			return fmt.Errorf("line %d is not UTF-8: save the file as that", number)
		}
	}
	return nil
}

// keepEmptyMaps hides them from viper, which would drop them, and an unknown key with them.
func keepEmptyMaps(values map[string]any) {
	for key, value := range values {
		if nested, isMap := value.(map[string]any); isMap && len(nested) == 0 {
			values[key] = map[string]string{}
		} else {
			keepEmptyMaps(nested)
		}
	}
}

// keepText marks every scalar in the value of key as a string.
func keepText(node *yaml.Node, key string, depth int) error {
	switch {
	case depth > maxDepth:
		return fmt.Errorf("line %d: nested more than %d levels deep", node.Line, maxDepth)
	case node.Kind == yaml.ScalarNode:
		return keepScalar(node, key)
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys:
		return fmt.Errorf("line %d: more than %d keys in one place", node.Line, maxKeys)
	}
	for i, child := range node.Content {
		var err error
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			key, err = keepKey(child)
		} else {
			err = keepText(child, key, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func keepKey(node *yaml.Node) (string, error) {
	// Reported as an unknown key, password:text would be quoted whole.
	if node.Kind != yaml.ScalarNode || strings.ContainsAny(node.Value, ":=\x00") {
		return "", fmt.Errorf("line %d: a key must be one word, followed by a colon and a space", node.Line)
	}
	if node.Tag != "!!merge" {
		node.Tag = "!!str"
	}
	node.Value = strings.ToLower(node.Value) // so that two spellings of a key are a duplicate
	return node.Value, nil
}

func keepScalar(node *yaml.Node, key string) error {
	secret := key == "password" || key == "token" || key == "secret"
	switch {
	case node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str" || node.Anchor != "" && node.Value == "":
		return fmt.Errorf("line %d: %s: put a value that starts with ! or & in quotes", node.Line, key)
	case secret && node.Tag == "!!null" && node.Value == "":
		return fmt.Errorf("line %d: %s is empty: leave the key out, or put a value that starts with # in quotes", node.Line, key)
	case !secret && node.Tag == "!!null":
		node.Value = ""
	}
	node.Tag = "!!str"
	return nil
}
