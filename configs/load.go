package configs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cdcwatch/monitor/model"
	"cdcwatch/retry"
)

// DefaultListen and SystemPath are where the daemon listens, and where a service's config is.
const (
	DefaultListen = "127.0.0.1:9877"
	SystemPath    = "/etc/cdcwatch/cdcwatch.yaml"
)

// maxFile is far above a config with ten thousand overrides.
const maxFile = 8 << 20

// Load reads and checks a config. It opens no connection, and reads no secret: see LoadSecrets.
func Load(path string) (*Config, error) {
	text, err := readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("config: %w; give --config, or write one with cdcwatch init", err)
	} else if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	return fromText(text, path)
}

func fromText(text []byte, path string) (*Config, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	config := &Config{Mode: model.Observe, Listen: DefaultListen, StateDir: "/var/lib/cdcwatch", Interval: 250 * time.Millisecond, Retry: retry.Default(), dir: dir}
	config.Moves.Budget, config.Moves.Window = 5, time.Hour
	config.Hooks.Timeout, config.History.MaxAge, config.History.MaxMB = 10*time.Second, 30*24*time.Hour, 16
	parsed, err := decode(text, config)
	if err == nil {
		err = config.check()
	}
	if err == nil {
		return config, nil
	}
	if err = fmt.Errorf("config %s: %w", path, err); parsed {
		return nil, &Spoilt{err, config.path(config.StateDir)}
	}
	return nil, err
}

// Spoilt is the error for a config that is YAML, and so still says where its daemon is.
type Spoilt struct {
	error
	StateDir string
}

// readText takes a byte order mark off, and decodes what it announces.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readAll(file, path)
}

func readAll(file io.Reader, path string) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFile+1))
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFile>>20)
	}
	return text, err
}

func decode(text []byte, config *Config) (parsed bool, err error) {
	// With the usual delimiter, a key such as dns.servers would silently replace the nested one.
	v := viper.NewWithOptions(viper.WithDecoderRegistry(textYAML{}), viper.KeyDelimiter("\x00"))
	v.SetConfigType("yaml")
	if err := v.ReadConfig(bytes.NewReader(text)); err != nil {
		return false, errors.Unwrap(err)
	}
	err = v.UnmarshalExact(config, viper.DecodeHook(convert), func(c *mapstructure.DecoderConfig) { c.TagName = "key" })
	if err == nil {
		return true, nil
	}
	_, problems, _ := strings.Cut(err.Error(), "\n\n")
	return true, errors.New(strings.NewReplacer("'' has invalid keys", "unknown keys", "has invalid keys", "has unknown keys").Replace(problems))
}
