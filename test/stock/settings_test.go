package stock

import (
	"strings"
	"testing"
)

func TestNilSettingsTakeOverrides(t *testing.T) {
	text := Settings(nil).With(Settings{"kept": "a<b", "unset": "1"}).With(Settings{"unset": ""}).XML()
	if !strings.Contains(text, "<value>a&lt;b</value>") || strings.Contains(text, "unset") {
		t.Error(text)
	}
}
