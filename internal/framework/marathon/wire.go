package marathon

import "time"

// These are the parts of Marathon's replies that attrctl uses. An app's environment and
// secrets are never decoded.

type info struct {
	Version     string
	FrameworkID string
	Config      struct {
		Role string `json:"mesos_role"`
	} `json:"marathon_config"`
}

type appsReply struct{ Apps []app }

type amounts struct{ CPUs, Mem, Disk, GPUs float64 }

type app struct {
	ID        string
	Instances int
	amounts
	Role                  string
	AcceptedResourceRoles []string
	Constraints           [][]string
	Labels                struct {
		SingleInstance string `json:"MARATHON_SINGLE_INSTANCE_APP"`
	}
	UpgradeStrategy struct{ MaximumOverCapacity *float64 }
	Container       struct {
		Volumes      []volume
		PortMappings []portMapping
		Docker       struct{ PortMappings []portMapping }
	}
	PortDefinitions []struct{ Port uint64 }
	Ports           []uint64
	RequirePorts    bool
	HealthChecks    []struct{ Protocol string }
	ReadinessChecks []struct{}

	Version               time.Time
	VersionInfo           struct{ LastScalingAt, LastConfigChangeAt time.Time }
	Deployments           []struct{ ID string }
	Tasks                 []task
	ReadinessCheckResults []struct {
		TaskID string
		Ready  bool
	}
}

type volume struct {
	Persistent *struct {
		Type, ProfileName string
		Size              float64
	}
	External *struct{ Shared bool }
}

// A portMapping with no HostPort takes none, and one with 0 takes any.
type portMapping struct{ HostPort *uint64 }

type task struct {
	ID, SlaveID, Host, State string
	Region, Zone             string
	Version, StagedAt        time.Time
	HealthCheckResults       []struct{ Alive bool }
}

type pod struct {
	ID, Role   string
	Version    time.Time
	Scaling    struct{ Instances *int }
	Volumes    []volume
	Scheduling struct {
		Placement struct {
			Constraints           []constraint
			AcceptedResourceRoles []string
		}
	}
	ExecutorResources amounts
	Containers        []struct {
		Name      string
		Resources amounts
		Endpoints []portMapping
	}
}

type podStatus struct {
	Status    string
	Spec      pod
	Instances []struct {
		ID, Status                            string
		AgentID                               string
		AgentHostname, AgentRegion, AgentZone string
		// SpecReference is a path that ends in the version.
		SpecReference string
	}
}

type queueReply struct{ Queue []queued }

type queued struct {
	App                    *app
	Pod                    *pod
	Count                  int
	Role                   string
	Delay                  struct{ Overdue *bool }
	ProcessedOffersSummary struct {
		RejectSummaryLastOffers []struct {
			Reason   string
			Declined int
		}
	}
}

type deploymentResult struct{ Version time.Time }
