package queues

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/acl"
	"github.com/bobbin-cluster/bobbin/internal/placement"
)

type fairPlacement struct {
	rules string
	keys  []string
	// want has the queues, below root, of ann, bob.b and cy when they name none, and then of ann asking for ops and for new.deep.
	want    string
	warning string
}

func (c fairPlacement) body() string {
	const queues = `<queue name="ops"/><queue name="cy"/><queue name="eng"><queue name="ann"/><queue name="ops"/></queue>`
	if c.rules == "" {
		return queues
	}
	return queues + "<queuePlacementPolicy>" + c.rules + "</queuePlacementPolicy>"
}

var fairPlacements = []fairPlacement{
	{want: "ann bob_dot_b cy ops new.deep"},
	{keys: []string{fairUserQueues + "=false"}, want: "default default default ops new.deep"},
	{keys: []string{fairUndeclared + "=false"}, want: "default default cy ops default"},
	{keys: []string{fairUserQueues + "=false", fairUndeclared + "=false"}, want: "default default default ops default"},
	{rules: " ", want: "ann bob_dot_b cy ops new.deep", warning: "it has no <rule>"},
	{rules: `<rule name="specified" create="FALSE"/><rule name="reject"/>`, want: "- - - ops -"},
	{rules: `<rule name="user" create="no"/><rule name="reject"/>`, want: "- - cy - -", warning: `create is "no", which counts as false`},
	{rules: `<rul name="user"/><rule name="default"/>`, want: "default default default default default", warning: `the nearest is "rule"`},
	{rules: `<RULE name="default" queue="x.y"/>`, want: "x.y x.y x.y x.y x.y"},
	{rules: `<rule name="default" queue="root.ops"/>`, want: "ops ops ops ops ops"},
	{rules: `<rule name="default" queue=" ops"/>`, want: "default default default default default", warning: "root.default takes its place"},
	{rules: `<rule name="default" create="false"/><rule name="reject"/>`, want: "- - - - -"},
	{rules: `<rule name="primaryGroup"/>`, want: "- a_dot_b ops - -"},
	{rules: `<rule name="secondaryGroupExistingQueue"/><rule name="default"/>`, want: "- default ops - -"},
	{rules: `<rule name="nestedUserQueue"><rule name="primaryGroup"/></rule>`, want: "eng.ann a_dot_b.bob_dot_b - eng.ann eng.ann"},
	{rules: `<rule name="nestedUserQueue"><rule name="primaryGroup" create="false"/></rule><rule name="default"/>`, want: "eng.ann default default eng.ann eng.ann"},
	{rules: `<rule name="nestedUserQueue" create="false"><rule name="default" queue="eng"/></rule><rule name="reject"/>`, want: "eng.ann - - eng.ann eng.ann"},
	{rules: `<rule name="nestedUserQueue"><rule name="specified"/></rule><rule name="default"/>`, want: "default default default default new.deep.ann"},
	{rules: `<rule name="secondaryGroupExistingQueue"><rule name="default" queue="eng"/></rule><rule name="reject"/>`, want: "eng.ops - eng.ops eng.ops eng.ops"},
	{
		rules: `<rule name="user"><rule name="primaryGroup"/><rule name="default" queue="u"/></rule>`,
		want:  "u.ann u.bob_dot_b u.cy u.ann u.ann", warning: "only the last one directly inside user does",
	},
}

func TestFairPlacement(t *testing.T) {
	ann := acl.User{Name: "ann", Groups: []string{"eng", "ops"}}
	applicants := []placement.Applicant{
		{User: ann}, {User: acl.User{Name: "bob.b", Groups: []string{"a.b"}}}, {User: acl.User{Name: "cy", Groups: []string{"ops"}}},
		{User: ann, Queue: "ops"}, {User: ann, Queue: "new.deep"},
	}
	for _, c := range fairPlacements {
		site := mustLoadAllocations(t, c.body(), c.keys...)
		var got []string
		for _, who := range applicants {
			path, err := site.Placement.Place(who, treeOf(site))
			if err != nil {
				path = "-"
			}
			got = append(got, strings.TrimPrefix(path, "root."))
		}
		if text := strings.Join(got, " "); text != c.want {
			t.Errorf("%s %v: got %s, want %s", c.rules, c.keys, text, c.want)
		}
		wantFairLines(t, fairWarnings(site), strings.FieldsFunc(c.warning, func(r rune) bool { return r == '\n' })...)
	}
}

func TestFairRejectionNamesItsRule(t *testing.T) {
	site := mustLoadAllocations(t, "<queuePlacementPolicy>\n<rule name='reject'/></queuePlacementPolicy>")
	_, err := site.Placement.Place(placement.Applicant{User: acl.User{Name: "ann"}}, treeOf(site))
	wantFairLines(t, fmt.Sprint(err), "the rule reject at "+site.AllocationFile+":2")
}

func TestFairPlacementRefuses(t *testing.T) {
	for rules, want := range map[string]string{
		`<rule/>`:                     `there is no rule named ""; want one of default, nestedUserQueue,`,
		`<rule name="primarygroup"/>`: `there is no rule named "primarygroup"`,
		`<rule name="user"/><rule name="default"/>`:                       "those after it are never reached",
		`<rule name="reject" create="false"/><rule name="default"/>`:      "those after it are never reached",
		`<rule name="specified"/>`:                                        "could get past this last rule",
		`<rule name="default" create="false"/>`:                           "could get past this last rule",
		`<rule name="user"><rule name="default" create="false"/></rule>`:  "could get past this last rule",
		`<rule name="nestedUserQueue"/>`:                                  "needs a rule inside it",
		`<rule name="default"><rule name="user"/></rule>`:                 "default cannot have a rule inside it",
		`<rule name="nestedUserQueue"><rule name="user"/></rule>`:         "user cannot name the parent queue",
		`<rule name="user"><rule name="reject"/></rule>`:                  "reject cannot name the parent queue",
		`<rule name="primaryGroup"><rule name="nestedUserQueue"/></rule>`: "nestedUserQueue cannot name the parent queue",
		`<rule name="default" queue="a..b"/>`:                             "this rule's queue cannot be made",
		`<rule name="default" queue="users.%user"/>`:                      "cannot have a variable",
		strings.Repeat(`<rule name="specified"/>`, maxFairRules+1):        "at most 1000 rules",
	} {
		_, err := loadAllocations(t, fairPlacement{rules: rules}.body())
		wantFairLines(t, fmt.Sprint(err), want)
	}
}
