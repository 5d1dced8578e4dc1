package clients

import (
	"maps"
	"slices"
)

// A Shape reports whether an agent accepts a parsed value for a setting. One bad
// value can make an agent drop its whole config.
type Shape func(plain any) bool

// Is accepts every value of type T.
func Is[T any](plain any) bool {
	_, ok := plain.(T)
	return ok
}

// Whole accepts a positive whole number.
func Whole(plain any) bool {
	n, ok := plain.(int64)
	return ok && n > 0 && n < 1<<31
}

// Number accepts a positive number.
func Number(plain any) bool {
	n, ok := plain.(float64)
	return Whole(plain) || ok && n > 0 && n < 1<<31
}

// OneOf accepts the given values.
func OneOf(values ...any) Shape {
	return func(plain any) bool { return slices.Contains(values, plain) }
}

// ListOf accepts a list of one shape.
func ListOf(shape Shape) Shape {
	return func(plain any) bool {
		list, ok := plain.([]any)
		return ok && !slices.ContainsFunc(list, func(v any) bool { return !shape(v) })
	}
}

// MapOf accepts a map with any keys and values of one shape.
func MapOf(shape Shape) Shape {
	return func(plain any) bool {
		return Map(plain) != nil && ListOf(shape)(slices.AppendSeq([]any{}, maps.Values(Map(plain))))
	}
}

// Fields accepts a map with some of the given keys.
func Fields(fields map[string]Shape) Shape {
	return func(plain any) bool {
		for key, value := range Map(plain) {
			if shape := fields[key]; shape == nil || !shape(value) {
				return false
			}
		}
		return Map(plain) != nil
	}
}
