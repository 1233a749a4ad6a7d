package agentcfg

import (
	"slices"
	"strings"
)

// The flags of a Mesos 1.11 agent, with every build option on.
var (
	booleanFlags = strings.Fields(`
		authenticate_http_executors authenticate_http_readonly authenticate_http_readwrite
		cgroups_cpu_enable_pids_and_tids_count cgroups_enable_cfs cgroups_limit_swap
		check_agent_port_range_only disallow_sharing_agent_ipc_namespace
		disallow_sharing_agent_pid_namespace docker_ignore_runtime docker_kill_orphans docker_volume_chown
		egress_unique_flow_per_container enforce_container_disk_quota enforce_container_ports
		gc_non_executor_container_sandboxes hostname_lookup http_command_executor
		http_executor_domain_sockets initialize_driver_logging memory_profiling network_cni_metrics
		network_cni_root_dir_persist network_enable_snmp_statistics network_enable_socket_statistics_details
		network_enable_socket_statistics_summary quiet revocable_cpu_low_priority strict switch_user
		systemd_enable_support version xfs_kill_containers`)

	valueFlags = strings.Fields(`
		acls advertise_ip advertise_port agent_features agent_subsystems allowed_devices
		appc_simple_discovery_uri_prefix appc_store_dir attributes authenticatee
		authentication_backoff_factor authentication_timeout_max authentication_timeout_min authorizer
		bounding_capabilities cgroups_destroy_timeout cgroups_hierarchy cgroups_net_cls_primary_handle
		cgroups_net_cls_secondary_handles cgroups_root container_disk_watch_interval container_logger
		container_ports_isolated_range container_ports_watch_interval containerizers credential
		csi_plugin_config_dir default_container_dns default_container_info default_container_shm_size
		default_role disk_profile_adaptor disk_watch_interval docker docker_config docker_mesos_image
		docker_registry docker_remove_delay docker_socket docker_stop_timeout docker_store_dir
		docker_volume_checkpoint_dir domain domain_socket_location effective_capabilities
		egress_flow_classifier_parent egress_rate_limit_per_container ephemeral_ports_per_container
		eth0_name executor_environment_variables executor_registration_timeout
		executor_reregistration_retry_interval executor_reregistration_timeout
		executor_shutdown_grace_period external_log_file fetcher_cache_dir fetcher_cache_size
		fetcher_stall_timeout firewall_rules frameworks_home gc_delay gc_disk_headroom hadoop_home hooks
		host_path_volume_force_creation hostname http_authenticators http_credentials
		http_heartbeat_interval image_gc_config image_providers image_provisioner_backend ip ip6
		ip6_discovery_command ip_discovery_command isolation jwt_secret_key launcher launcher_dir lo_name log_dir
		logbufsecs logging_level master master_detector max_completed_executors_per_framework modules
		modules_dir network_cni_config_dir network_cni_plugins_dir nvidia_gpu_devices
		oversubscribed_resources_interval perf_duration perf_events perf_interval port qos_controller
		qos_correction_interval_min reconfiguration_policy recover recovery_timeout
		registration_backoff_factor resource_estimator resource_provider_config_dir resources runtime_dir
		sandbox_directory seccomp_config_dir seccomp_profile_name secret_resolver systemd_runtime_directory
		volume_gid_range work_dir xfs_project_range zk_session_timeout`)

	deprecatedFlags = map[string]string{
		"allowed_capabilities": "effective_capabilities",
		"executor_secret_key":  "jwt_secret_key",
		"slave_subsystems":     "agent_subsystems",
	}
)

// flagName returns the flag that a lower-case spelling stands for, which may
// be a deprecated name or start with "no-".
func flagName(spelling string) (name string, ok bool) {
	name = strings.TrimPrefix(spelling, "no-")
	if current, ok := deprecatedFlags[name]; ok {
		return current, true
	}
	return name, isBoolean(name) || slices.Contains(valueFlags, name)
}

// IsFlag reports whether a Mesos 1.11 agent has a flag of this name.
func IsFlag(name string) bool {
	_, ok := flagName(name)
	return ok
}

func isBoolean(name string) bool { return slices.Contains(booleanFlags, name) }

func isList(name string) bool { return name == attributesFlag || name == resourcesFlag }
