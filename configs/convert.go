package configs

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// convert gives a value the type of its field. An error about its shape never quotes it: it may be a misplaced secret.
func convert(from, to reflect.Value) (any, error) {
	text, isText := from.Interface().(string)
	blank := isText && text == ""
	switch to.Kind() {
	case reflect.Pointer:
		if blank && to.Type().Elem().Kind() != reflect.Struct {
			return nil, nil // as if the key were left out
		}
	case reflect.Struct:
		if blank {
			return map[string]any{}, nil
		} else if from.Kind() != reflect.Map {
			return nil, errors.New("takes keys with their values; leave it out to do without it")
		}
	case reflect.Slice:
		if blank {
			return []any{}, nil
		} else if from.Kind() == reflect.Map {
			return nil, errors.New("takes a list: start each entry with a dash")
		}
	default:
		if !isText {
			return nil, errors.New("takes one value: put it in quotes if it starts with [ or {")
		}
		return parse(text, to.Type())
	}
	return from.Interface(), nil
}

func parse(text string, to reflect.Type) (any, error) {
	target := reflect.New(to)
	switch value := target.Interface().(type) {
	case *time.Duration:
		duration, err := time.ParseDuration(text)
		if err != nil || duration < 0 {
			return nil, fmt.Errorf("%q is not a duration such as 500ms, 30s or 2h", text)
		}
		return duration, nil
	case *int:
		number, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a whole number", text)
		}
		return number, nil
	case *bool:
		if yaml.Unmarshal([]byte(strings.ToLower(text)), value) != nil {
			return nil, fmt.Errorf("%q is neither true nor false", text)
		}
		return *value, nil
	case encoding.TextUnmarshaler:
		err := value.UnmarshalText([]byte(text))
		return target.Elem().Interface(), err
	}
	return text, nil
}
