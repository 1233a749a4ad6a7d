# Example alerts for attrctl and nodeagent. docs/monitoring.md explains the metrics.
groups:
  - name: attrctl
    rules:
      - alert: AttrctlHasNoLeader
        expr: absent(attrctl_leader == 1)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No attrctl server leads. Tasks run on, but a node in mid-change may get no offers.
          action: Check `attrctl serve` and ZooKeeper.

      - alert: AttrctlCannotUseTheMaster
        expr: increase(attrctl_master_errors_total[5m]) > 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Requests to the Mesos master are {{ $labels.reason }}.
          action: Run `attrctl doctor`.

      - alert: AttrctlStatusIsCritical
        expr: attrctl_problems{severity="critical"} > 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $value }} critical problem(s), such as a service with no healthy task."
          action: Run `attrctl status`.

      - alert: AttrctlStatusHasWarnings
        expr: attrctl_problems{severity="warning"} > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value }} thing(s) in the cluster need attention."
          action: Run `attrctl status`.

      # The default deadline for a node's tasks is 30 minutes.
      - alert: AttrctlGrantIsStuck
        expr: attrctl_oldest_grant_age_seconds > 3600
        labels: {severity: ticket}
        annotations:
          summary: A node has held its grant for {{ $value | humanizeDuration }}, and may be getting no offers.
          action: Run `attrctl op list --state running`.

      - alert: AttrctlHarmedTasks
        expr: increase(attrctl_tasks_harmed_total[30m]) > 0
        labels: {severity: page}
        annotations:
          summary: A restart of an agent has cost tasks, and its rollout has stopped.
          action: Run `attrctl op list --state failed`, and `attrctl op show` for the tasks.

      - alert: AttrctlChangesFail
        expr: increase(attrctl_changes_total{outcome=~"failed|rolled_back"}[30m]) > 0
        labels: {severity: ticket}
        annotations:
          summary: A change has ended as {{ $labels.outcome }}.
          action: Run `attrctl op list --state failed`.

      - alert: AttrctlNodesInTrouble
        expr: sum without (state) (attrctl_nodes{state=~"offline|unready|drifted"}) / sum without (state) (attrctl_nodes) > 0.05
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the nodes cannot take a change."
          action: Run `attrctl doctor`.

      - alert: AttrctlSubclusterIsShort
        expr: attrctl_subcluster_shortfall > 0
        for: 45m
        labels: {severity: ticket}
        annotations:
          summary: Sub-cluster {{ $labels.subcluster }} lacks {{ $value }} node(s).
          action: Run `attrctl subcluster show {{ $labels.subcluster }}`.

      - alert: AttrctlRefusesRequests
        expr: sum without (route) (rate(attrctl_http_requests_total{code=~"401|429"}[5m])) > 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: attrctl keeps answering {{ $labels.code }}.
          action: Look for a client with a revoked token, or one that asks too often.

  - name: nodeagent
    rules:
      - alert: NodeagentChangeIsUnfinished
        expr: nodeagent_change_unfinished == 1 and nodeagent_agent_up == 0
        for: 10m
        labels: {severity: page}
        annotations:
          summary: The Mesos agent on {{ $labels.instance }} is down in mid-change.
          action: Run `nodeagent status` on the host.

      - alert: NodeagentIsCutOff
        expr: nodeagent_server_connected == 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: nodeagent on {{ $labels.instance }} cannot reach attrctl.
          action: Run `nodeagent doctor` on the host.

      - alert: NodeagentSeesDrift
        expr: nodeagent_drift > 0
        for: 1h
        labels: {severity: ticket}
        annotations:
          summary: The agent's files on {{ $labels.instance }} have an edit that its next restart may not survive.
          action: Run `nodeagent status` on the host.
