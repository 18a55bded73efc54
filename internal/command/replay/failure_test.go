package replay

import (
	"testing"

	"github.com/callengine/callengine/event"
)

func TestAModelThatIsTooSlowHasFailed(t *testing.T) {
	for reason, failed := range map[string]bool{"idle": true, "agent_hangup": false} {
		if cause := modelFailure([]event.Payload{&event.CallEnded{Reason: reason}}); (cause != "") != failed {
			t.Errorf("the reason %s gives the failure %q", reason, cause)
		}
	}
}
