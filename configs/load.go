package configs

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cdcwatch/monitor/model"
	"cdcwatch/retry"
)

// maxFile is far above a config with ten thousand overrides.
const maxFile = 8 << 20

// Load reads and checks a config. It opens no connection, and reads no secret: see LoadSecrets.
func Load(path string) (*Config, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	config := &Config{Mode: model.Observe, Listen: "127.0.0.1:9877", StateDir: "/var/lib/cdcwatch", Interval: 250 * time.Millisecond, Retry: retry.Default(), dir: filepath.Dir(path)}
	config.Moves.Budget, config.Moves.Window = 5, time.Hour
	if err = decode(text, config); err == nil {
		err = config.check()
	}
	if err != nil {
		return nil, fmt.Errorf("config %s: %w", path, err)
	}
	return config, nil
}

// readText takes a byte order mark off, and decodes what it announces.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFile>>20)
	}
	return text, err
}

func decode(text []byte, config *Config) error {
	v := viper.NewWithOptions(viper.WithDecoderRegistry(textYAML{}))
	v.SetConfigType("yaml")
	if err := v.ReadConfig(bytes.NewReader(text)); err != nil {
		return errors.Unwrap(err)
	}
	err := v.UnmarshalExact(config, viper.DecodeHook(convert), func(c *mapstructure.DecoderConfig) { c.TagName = "key" })
	if err == nil {
		return nil
	}
	_, problems, _ := strings.Cut(err.Error(), "\n\n")
	return errors.New(strings.NewReplacer("'' has invalid keys", "unknown keys", "has invalid keys", "has unknown keys").Replace(problems))
}

// convert turns the text of a value into the type of its field.
func convert(from, to reflect.Value) (any, error) {
	text, isText := from.Interface().(string)
	if !isText {
		return from.Interface(), nil
	}
	target := reflect.New(to.Type())
	switch value := target.Interface().(type) {
	case *time.Duration:
		duration, err := time.ParseDuration(text)
		if err != nil || duration < 0 {
			return nil, fmt.Errorf("%q is not a duration such as 500ms, 30s or 2h", text)
		}
		return duration, nil
	case *bool:
		if yaml.Unmarshal([]byte(strings.ToLower(text)), value) != nil {
			return nil, fmt.Errorf("%q is neither true nor false", text)
		}
		return *value, nil
	case encoding.TextUnmarshaler:
		err := value.UnmarshalText([]byte(text))
		return target.Elem().Interface(), err
	}
	switch kind := to.Kind(); {
	case text == "" && kind == reflect.Slice:
		return []any{}, nil
	case text == "" && kind == reflect.Struct:
		return map[string]any{}, nil
	}
	return text, nil
}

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
	case err != nil:
		return err
	case document.Content[0].Kind != yaml.MappingNode:
		return errors.New("the file must hold keys such as clusters and connect")
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return errors.New("the file holds a second YAML document, after ---")
	}
	if err := keepText(&document); err != nil {
		return err
	}
	return document.Decode(&into)
}

func keepText(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode && node.Tag != "!!merge" {
		if !strings.HasPrefix(node.Tag, "!!") || node.Anchor != "" && node.Value == "" {
			return fmt.Errorf("line %d: put a value that starts with ! or & in quotes", node.Line)
		}
		if node.Value == "~" && node.Style == 0 {
			node.Value = ""
		}
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		if err := keepText(child); err != nil {
			return err
		}
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			child.Value = strings.ToLower(child.Value) // so that two spellings of a key are a duplicate
		}
	}
	return nil
}
