package record

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func TestThePageNamesEveryField(t *testing.T) {
	page, err := os.ReadFile("../../../docs/records.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range []Kind{KindCall, KindReview, KindTask, KindHook} {
		for _, field := range reflect.VisibleFields(reflect.TypeOf(ofKind(kind)).Elem()) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "" && !strings.Contains(string(page), "`"+name+"`") {
				t.Errorf("docs/records.md does not name %s's %s", kind, name)
			}
		}
	}
}
