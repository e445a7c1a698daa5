package configs

import (
	"strings"
	"testing"
)

func TestHANeedsOnlyItsBrokers(t *testing.T) {
	ha := mustLoad(t, minimal+"ha:\r\n  Brokers: [Kafka-1]\r\n", nil).HA
	if ha.Brokers[0] != "kafka-1:9092" || ha.Group != "cdcwatch" || !strings.HasSuffix(ha.Name, ":9877") {
		t.Errorf("got %+v", ha)
	}
	if mustLoad(t, minimal, nil).HA.Same(ha) || !mustLoad(t, minimal+"ha: {brokers: [kafka-1]}", nil).HA.Same(ha) {
		t.Error("a reload would misjudge whether ha has changed")
	}
}

// A daemon that took such a section for none would act beside the others.
func TestHAThatIsIncompleteIsRefused(t *testing.T) {
	for section, want := range map[string]string{
		"ha:":                              "ha.brokers: is missing",
		"ha: {}":                           "ha.brokers: is missing",
		"ha: true":                         "takes keys",
		"ha: {brokers: [k], group: 'a b'}": "ha.group",
		"ha: {brokers: [k], name: orders}": "is also the value of clusters[0].name",
		"ha: {brokers: [k], sasl: plain}":  "needs both sasl and user",
		"ha: {brokers: [k], password: " + secret + "}": "ha.user: is missing",
	} {
		if _, err := load(t, minimal+section+"\n", nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want %q", section, err, want)
		}
	}
}
