package interop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/client"
	"github.com/bobbin-cluster/bobbin/test/internal/drive"
	"github.com/bobbin-cluster/bobbin/test/stock"
	"github.com/bobbin-cluster/bobbin/yarn"
)

// TestCommands plays one story on each maker's daemons, in which Hadoop's `yarn` commands and Bobbin's
// must print the same bytes and end with the same status. commandDifferences lists where they do not.
func TestCommands(t *testing.T) {
	t.Parallel()
	classes := stock.Compile(t, "java/commands")
	for _, impl := range []stock.Implementation{stock.HadoopYARN, stock.Bobbin} {
		t.Run(string(impl), func(t *testing.T) {
			s := startCommandStory(t, impl, classes)
			s.readEmptyCluster()
			s.label()
			s.startApplications()
			s.readApplications()
			s.readNodesAndQueues()
			s.askForWhatIsNotThere()
			if impl == stock.Bobbin { // once is enough for what the commands settle by themselves
				s.misuse()
			}
			s.differIn(anywhere)
			s.changeApplications()
			s.administer()
			s.decommission()

			managers := stock.NewManagers(t, impl)
			t.Run("fair", func(t *testing.T) { s.with(t).readFairQueues(managers) })
			t.Run("HA", func(t *testing.T) {
				if impl == stock.Bobbin {
					s.with(t).failOverByElection()
				} else {
					s.with(t).failOverByHand(managers)
				}
			})
		})
	}
}

type commandStory struct {
	*commandPair
	impl     stock.Implementation
	client   *client.Client
	excluded string // the file of hosts
}

// with gives the story to a subtest.
func (s commandStory) with(t *testing.T) *commandStory {
	s.commandPair = &commandPair{t, s.stock, s.ours, s.names}
	return &s
}

func startCommandStory(t *testing.T, impl stock.Implementation, classes stock.Classpath) *commandStory {
	dir := stock.OpenDir(t)
	excluded := filepath.Join(dir, "exclude")
	must(t, os.WriteFile(excluded, nil, 0o644))
	settings := stock.FineSizes.With(stock.Settings{
		"yarn.resourcemanager.nodes.exclude-path":    excluded,
		"yarn.node-labels.enabled":                   "true",
		"yarn.node-labels.fs-store.root-dir":         filepath.Join(dir, "labels"),
		"yarn.cluster.max-application-priority":      "5",
		"hadoop.user.group.static.mapping.overrides": "alice=staff,operators;carol=",
		// The figures then change seldom enough for two commands to see the same.
		"yarn.nodemanager.resource-monitor.interval-ms":  "5000",
		"yarn.nodemanager.container-monitor.interval-ms": "5000",

		"yarn.resource-types":                        "yarn.io/gpu,scratch,licences",
		"yarn.resource-types.scratch.units":          "Mi",
		"yarn.nodemanager.resource-type.yarn.io/gpu": "8",
		"yarn.nodemanager.resource-type.scratch":     "2Gi",
		"yarn.nodemanager.resource-type.licences":    "7",
	})
	for key, value := range map[string]string{
		"queues": "default,team", "default.capacity": "99.5", "team.capacity": "0.5", "team.queues": "etl,adhoc",
		"team.etl.capacity": "3w", "team.etl.user-limit-factor": "100", "team.etl.maximum-am-resource-percent": "1",
		"team.adhoc.capacity": "1w", "team.adhoc.maximum-capacity": "50", "team.adhoc.max-parallel-apps": "7", "team.adhoc.state": "STOPPED",
		"default.maximum-application-lifetime": "7200",
	} {
		settings[capacityPrefix+"root."+key] = value
	}
	if impl == stock.HadoopYARN {
		settings["yarn.nodemanager.node-attributes.provider"] = "config"
		settings["yarn.nodemanager.node-attributes.provider.configured-node-attributes"] = "os,STRING,linux:cpu,STRING,x86"
	}
	cluster := stock.StartCluster(t, impl, 1, settings)
	cluster.AllowDecommissioning()
	s := &commandStory{newCommandPair(t, classes, cluster.ConfDir), impl, drive.Connect(t, cluster.ConfDir), excluded}
	cluster.AwaitListening(t)
	node := drive.AwaitNodes(t, s.client, 1)[0].ID
	s.names["NODE"], s.names["HOST"] = node.String(), node.Host
	return s
}

func (s *commandStory) readEmptyCluster() {
	s.await("--generate-shell-completion", `(?m)^rmadmin:`)
	s.same("application -list", 0, `\):0\n +Application-Id\t`)
	s.same("cluster --list-node-labels", 0, `^Node Labels: \n$`)
	s.same("node -list -states LOST", 0, `^Total Nodes:0\n`)
}

func (s *commandStory) label() {
	s.each([2]string{"a(exclusive=false),b", "c(~exclusive~=~false~),d()"}, "rmadmin -addToClusterNodeLabels {IT}", 0, `^$`)
	s.same("cluster -lnl", 0, `<a:exclusivity=false>.*<b:exclusivity=true>.*<c:exclusivity=false>.*<d:exclusivity=true>`)
	for _, step := range [][2]string{{"{HOST}=c", "c"}, {"{NODE},d~#comment -failOnUnknownNodes", "d"}, {"{HOST}=", ""}} {
		s.succeed("rmadmin -replaceLabelsOnNode " + step[0])
		s.await("node -status {NODE}", `Node-Labels : `+step[1]+`\n`)
		s.same("node -list -showDetails", 0, `Node-Labels : `+step[1]+`\n`)
		s.same("rmadmin -replaceLabelsOnNode "+step[0], 0, `^$`)
	}
	s.same("rmadmin -replaceLabelsOnNode 127.0.0.9=a -failOnUnknownNodes", 255, `^$`)
	s.same("rmadmin -replaceLabelsOnNode {HOST}=a,b", 255, `^$`)
	s.same("rmadmin -replaceLabelsOnNode {HOST}=absent", 255, `^$`)
	s.same("rmadmin -addToClusterNodeLabels e(exclusive=maybe)", 255, `^$`)
	s.each([2]string{"a", "c,~d"}, "rmadmin -removeFromClusterNodeLabels {IT}", 0, `^$`)
	s.same("rmadmin -removeFromClusterNodeLabels a", 255, `^$`)
	s.same("cluster -list-node-labels", 0, `^Node Labels: <b:exclusivity=true>\n$`)
}

var commandSize = yarn.Resources{MemoryMiB: 1100, VCores: 1}

// submit starts an application that is unmanaged, or else whose ApplicationMaster only sleeps.
func (s *commandStory) submit(application yarn.Submission) yarn.ApplicationID {
	s.t.Helper()
	if !application.Unmanaged {
		application.AMSize, application.AMLaunch, application.MaxAttempts = commandSize, yarn.LaunchContext{Commands: []string{"exec sleep 600"}}, 1
	}
	return drive.Submit(s.t, s.client, application)
}

func (s *commandStory) register(id yarn.ApplicationID) *client.Master {
	s.t.Helper()
	return drive.Register(s.t, s.client, id, yarn.Endpoint{Host: "127.0.0.1", Port: 4040, TrackingURL: "http://127.0.0.1:4040/ui"})
}

func (s *commandStory) startApplications() {
	t, ctx := s.t, s.t.Context()
	running := s.submit(yarn.Submission{Name: "naïve 名前 🧵 job", Type: "SPARK", Tags: []string{"nightly", "etl"}, Priority: 2, Unmanaged: true})
	master := s.register(running)
	master.SetProgress(0.12345)
	master.Request(client.Request{Size: yarn.Resources{MemoryMiB: 2100, VCores: 2, Custom: yarn.Custom(map[string]int64{"yarn.io/gpu": 1})}, Count: 2})
	for started := 0; started < 2; {
		update, err := master.Next(ctx)
		must(t, err)
		for _, container := range update.Granted {
			must(t, master.Start(ctx, container, yarn.LaunchContext{Commands: []string{"exec sleep 600"}}))
			s.names["CONTAINER"] = container.ID.String()
			started++
		}
	}
	ended := s.submit(yarn.Submission{Name: "a name that is wider than its column", Type: "Apache Flink", Queue: "etl", Unmanaged: true})
	must(t, s.register(ended).Finish(ctx, yarn.FinalFailed, "java.io.IOException: no\n\tat Job.run(Job.java:7)"))
	waiting := s.submit(yarn.Submission{Name: "sleeper"})
	hostile := s.submit(yarn.Submission{Name: "red\x1b[31m\nrow", Type: "HOSTILE", Unmanaged: true})
	must(t, s.register(hostile).Finish(ctx, yarn.FinalSucceeded, "title\x1b]0;owned\a"))

	s.names["ATTEMPT"] = yarn.AttemptID{Application: running, Number: 1}.String()
	s.names["ENDED_ATTEMPT"] = yarn.AttemptID{Application: ended, Number: 1}.String()
	s.names["WAITING_ATTEMPT"] = yarn.AttemptID{Application: waiting, Number: 1}.String()
	s.names["RUNNING"], s.names["ENDED"], s.names["WAITING"], s.names["HOSTILE"] = running.String(), ended.String(), waiting.String(), hostile.String()
	s.names["NUMBERS"] = applicationNumber.FindString(running.String())
	s.await("applicationattempt -list {WAITING}", `LAUNCHED`)
	s.await("application -status {ENDED}", `State : FINISHED`)
	s.await("application -status {HOSTILE}", `State : FINISHED`)
}

func (s *commandStory) readApplications() {
	s.same("application -list", 0, `(?s):2\n.*naïve 名前 🧵 job\t +SPARK\t.*12.35%`)
	s.same("app -list -appStates finished,Running -appStates FAILED -appTypes spark,Apache~Flink MAPREDUCE tez", 0, `\):2\n`)
	s.same("application --list --appStates=ALL -appTypes YARN", 0, `NEW, NEW_SAVING, .*\):1\n.*\n{WAITING}`)
	s.same("application -list -appTags Nightly,a,bb,ccc,d,e,f,g,h,i,j,k,l,m,é,,etl", 0, `\):1\n.*\n{RUNNING}`)
	s.same("application -list -appStates RUNNING,BUSY", 255, `^The application state BUSY is invalid`)
	s.same("application -status {RUNNING}", 0, `Application Priority : 2\n(?s).*RemainingTime : \d+seconds`)
	s.same("application -status {WAITING}", 0, `State : ACCEPTED`)
	s.same("application -status {ENDED} -appTypes x", 0, `Diagnostics : java.io.IOException: no\n\tat Job.run`)
	s.same("applicationattempt -list {RUNNING}", 0, `{ATTEMPT}\t +RUNNING`)
	s.same("applicationattempt -list {WAITING}", 0, `LAUNCHED\tcontainer_`)
	s.same("applicationattempt -status {ATTEMPT}", 0, `RPC Port : 4040`)
	s.same("applicationattempt -status {ENDED_ATTEMPT}", 0, `State : FINISHED`)
	s.same("applicationattempt -status {WAITING_ATTEMPT}", 0, `AMContainer : container_`)
	s.same("container -list {ATTEMPT}", 0, `containers :2\n(?s).*\+0530 20`)
	s.same("container -list {ENDED_ATTEMPT}", 0, `containers :0\n`)
	s.same("container -status {CONTAINER}", 0, `Host : {NODE}`)
	s.same("top -cols 200 -rows 20", 0, `(?s)up 0d.*1 active, .*{RUNNING}.*{WAITING}`)
	s.same("top -cols 60 -rows 10 -queues default -types SPARK", 0, `\n {RUNNING}.{28}\n$`)
}

func (s *commandStory) readNodesAndQueues() {
	s.same("node -list", 0, `{NODE}\t +RUNNING\t.* 3\n`)
	s.same("node -list -ALL -showDetails", 0, `Configured Resources : <memory:32768, vCores:64, .*scratch: 2048Mi`)
	s.same("node -list -states running,lost NEW", 0, `Total Nodes:1`)
	s.same("node -list -states ALL", 255, `^The node state ALL is invalid`)
	s.same("node -status {NODE}", 0, `Last-Health-Update : .*IST\n(?s).*Memory-Used : 5300MB`)
	s.same("queue -list all", 0, `4 queues were found(?s).* \.50% `)
	s.same("queue -list team", 0, `2 queues were found`)
	s.same("queue -list etl", 0, `0 queues were found`)
	for _, queue := range []string{"root", "default", "root.team.etl", "adhoc"} {
		s.same("queue -status "+queue, 0, `Queue Path : .*`+queue)
	}
	if s.impl == stock.HadoopYARN {
		s.await("node -status {NODE}", `VCores:\d`)
		s.same("node -status {NODE}", 0, `Node Attributes : nm.yarn.io/.*\n\t +nm.yarn.io/(?s).*PMem:\d+ MB`)
		s.same("cluster -lna", 0, `^nm.yarn.io/cpu\(STRING\)\nnm.yarn.io/os\(STRING\)`)
	} else {
		s.same("cluster -lna", 1, `^$`)
	}
}

func (s *commandStory) askForWhatIsNotThere() {
	const unknown = `doesn't exist in RM or Timeline Server\.\n$`
	s.same("application -status application_1_1", 255, unknown)
	s.same("application -kill application_1_1 application_1_2", 255, `_1' doesn't exist in RM\.\n.*_2' doesn't`)
	s.same("application -appId application_1_1 -changeQueue etl", 1, `^$`)
	s.same("application -appId application_1_1 -updatePriority 1", 1, `^Updating priority`)
	s.same("application -appId application_1_1 -updateLifetime 60", 1, `^Updating timeout`)
	s.same("applicationattempt -list application_1_1", 1, `^$`)
	s.same("applicationattempt -status appattempt_1_1_1", 255, `^Application for AppAttempt .*`+unknown)
	s.same("applicationattempt -status appattempt_{NUMBERS}_9", 255, `^Application Attempt .*`+unknown)
	s.same("applicationattempt -fail appattempt_1_1_1", 1, `^Failing attempt appattempt_1_0001_000001`)
	s.same("container -list appattempt_1_1_1", 1, `^$`)
	s.same("container -status container_1_1_1_1", 255, `^Application for Container .*`+unknown)
	s.same("container -status container_{NUMBERS}_09_1", 255, `^Application Attempt for Container .*`+unknown)
	s.same("container -status container_{NUMBERS}_01_99", 255, `^Container .*`+unknown)
	s.same("container -signal container_1_1_1_1", 1, `^Signalling`)
	s.same("node -status 127.0.0.9:1", 0, `^Could not find the node report`)
	s.same("queue -status absent", 255, `^Cannot get queue`)
	s.same("queue -list absent", 1, `^$`)
}

// twins are two applications alike, by their ids or those of their attempts or ApplicationMasters' containers.
func (s *commandStory) twins() (applications, attempts, containers [2]string) {
	for i := range applications {
		id := s.submit(yarn.Submission{Name: "twin"})
		applications[i], attempts[i] = id.String(), yarn.AttemptID{Application: id, Number: 1}.String()
	}
	for i, attempt := range attempts {
		s.await("applicationattempt -status "+attempt, `State : LAUNCHED`)
		s.await("container -list "+attempt, `RUNNING`)
		_, after, _ := strings.Cut(s.ours(s.t, s.words("applicationattempt -status "+attempt)).stdout, "AMContainer : ")
		containers[i], _, _ = strings.Cut(after, "\n")
	}
	return applications, attempts, containers
}

func (s *commandStory) changeApplications() {
	twins, _, _ := s.twins()
	bothShow := func(pattern string) {
		s.t.Helper()
		for _, id := range twins {
			s.await("application -status "+id, pattern)
		}
		s.same("application -status "+twins[1], 0, pattern)
	}
	s.each(twins, "application -appId {IT} -updatePriority 3", 0, `Successfully updated the application`)
	bothShow(`Priority : 3\n`)
	s.each(twins, "application -updatePriority 9 -appId {IT}", 0, `to cluster max priority`)
	bothShow(`Priority : 5\n`)
	s.each(twins, "application -appId {IT} -updateLifetime 1000", 0, `Successfully updated LIFETIME.*\+0530\n`)
	bothShow(`RemainingTime : \d{3}seconds`)
	s.each(twins, "application -appId {IT} -updateLifetime 100000", 0, `to queue max/default lifetime`)
	s.each(twins, "application -appId {IT} -updateLifetime -5", 1, `^Updating timeout`)
	s.each(twins, "application -movetoqueue {IT} -queue etl", 0, `Successfully completed move`)
	bothShow(`Queue : (root.team.)?etl\n`)
	s.each(twins, "application -appId {IT} -changeQueue absent", 1, `^Moving application .* to queue absent\n$`)
	s.each(twins, "application -appId {IT} -changeQueue default", 0, `Successfully completed move`)
	bothShow(`Queue : (root.)?default\n`)
	s.each(twins, "application -kill application_1_1 {IT}~{ENDED} nonsense {RUNNING}", 1, `exist in RM\.\nKilling application .*\n.*has already finished \n$`)
	bothShow(`State : KILLED`)
	s.same("application -kill {ENDED} application_1_1", 0, `has already finished`)
	s.same("application -appId {ENDED} -changeQueue default", 0, `has already finished`)
	s.same("application -appId {ENDED} -updatePriority 4", 0, `keeping old priority`)

	twins, attempts, _ := s.twins()
	s.each(attempts, "applicationattempt -fail {IT}", 0, `^Failing attempt appattempt_TWIN_000001 of application application_TWIN\n$`)
	bothShow(`State : FAILED`)

	twins, _, containers := s.twins()
	// A signal is lost if the process has yet to start.
	stock.Await(s.t, "the signals to end both twins", func() bool {
		var alive int
		for i, run := range []yarnCommand{s.stock, s.ours} {
			if !strings.Contains(s.ours(s.t, s.words("application -status "+twins[i])).stdout, "State : FAILED") {
				run(s.t, s.words("container -signal "+containers[i]+" FORCEFUL_SHUTDOWN"))
				alive++
			}
		}
		return alive == 0
	})
	bothShow(`137`)
	s.same("container -signal {CONTAINER}", 0, `^Signalling container {CONTAINER}\n$`)
}

func (s *commandStory) administer() {
	for _, action := range []string{
		"Queues", "Nodes", "NodesResources", "AdminAcls", "UserToGroupsMappings", "SuperUserGroupsConfiguration", "ClusterMaxPriority", "Nodes -g -server", "Nodes -graceful 60 -server",
	} {
		s.same("rmadmin -refresh"+action, 0, `^$`)
	}
	s.same("rmadmin -refreshServiceAcl", 255, `^$`)
	s.same("rmadmin -getGroups alice carol", 0, `^alice : staff operators\ncarol :\n$`)
	s.same("rmadmin -getGroups", 0, `^\S+ :`)
	s.same("rmadmin -getServiceState rm1", 255, `^Cannot run -getServiceState when`)
	s.same("rmadmin -getAllServiceState", 255, `^Cannot run -getAllServiceState when`)
	for _, step := range [][2]string{
		{"20000 30", "memory:20000, vCores:30"},
		{"21000 31 60000", "memory:21000, vCores:31"},
		{"memory-mb=22000Mi,vcores=32,scratch=512Mi,yarn.io/gpu=4 -1", "memory:22000, vCores:32.*scratch: 512Mi"},
	} {
		s.succeed("rmadmin -updateNodeResource {NODE} " + step[0])
		s.await("node -list -showDetails", `Configured Resources : <`+step[1])
		s.same("rmadmin -updateNodeResource {NODE} "+step[0], 0, `^$`)
		s.same("node -list -showDetails", 0, `Configured Resources : <`+step[1])
	}
	for _, size := range []string{"127.0.0.9:1 1024 1", "{NODE} 1024", "{NODE} 1024 -1", "{NODE} vcores=1", "{NODE} memory-mb=1Gi,vcores=1,gpus=1", "{HOST} 1024 1"} {
		s.same("rmadmin -updateNodeResource "+size, 255, `^$`)
	}
}

func (s *commandStory) decommission() {
	s.same("rmadmin -refreshNodes -g 5 -client", 0, `^Graceful decommissioning completed in 0 seconds\.\n$`)
	must(s.t, os.WriteFile(s.excluded, []byte(s.names["HOST"]), 0o644))
	s.succeed("rmadmin -refreshNodes -g -server")
	s.await("node -list -all", `DECOMMISSIONING`)
	s.same("node -list -states decommissioning", 0, `{NODE}\tDECOMMISSIONING`)
	s.succeed("rmadmin -refreshNodes")
	s.await("node -list -all", `DECOMMISSIONED`)
	s.same("node -list -all -showDetails", 0, `{NODE}\t DECOMMISSIONED`)
	s.same("node -status {NODE}", 0, `Memory-Used : 0MB`)
}
