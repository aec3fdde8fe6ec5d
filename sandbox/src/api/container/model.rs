//! The parts of `google.container.v1` that the sandbox knows.

use crate::catalog::versions::Channel;
use crate::timeline::Time;
use crate::wire::names::Labels;
use crate::wire::{Int64, enumeration, message};

enumeration! {
    Status { Provisioning, Running, RunningWithError, Reconciling, Stopping, Error }
    DatapathProvider { LegacyDatapath = 1, AdvancedDatapath = 2 }
    Logged { SystemComponents = 1, Workloads = 2, Apiserver = 3, Scheduler = 4, ControllerManager = 5 }
    Monitored {
        SystemComponents = 1, Apiserver = 3, Scheduler = 4, ControllerManager = 5, Storage = 7,
        Hpa = 8, Pod = 9, Daemonset = 10, Deployment = 11, Statefulset = 12, Cadvisor = 13,
        Kubelet = 14, Dcgm = 15, Jobset = 16,
    }
    LocationPolicy { Balanced = 1, Any = 2 }
    Effect { NoSchedule = 1, PreferNoSchedule = 2, NoExecute = 3 }
    DriverVersion { InstallationDisabled = 1, Default = 2, Latest = 3 }
    MetadataMode { GceMetadata = 1, GkeMetadata = 2 }
    Profile { OptimizeUtilization = 1, Balanced = 2 }
    LoggingVariant { Default = 1, MaxThroughput = 2 }
    Consumption { NoReservation = 1, AnyReservation = 2, SpecificReservation = 3 }
    PlacementType { Compact = 1 }
    StackType { Ipv4 = 1 }
    UpgradeStrategy { BlueGreen = 2, Surge = 3, ShortLived = 5 }
    MaintenanceInterval { AsNeeded = 1, Periodic = 2 }
    OperationStatus { Running, Done }
    OperationType {
        CreateCluster, DeleteCluster, UpgradeMaster, UpdateCluster, SetLabels, CreateNodePool,
        DeleteNodePool, UpgradeNodes, SetNodePoolManagement, SetNodePoolSize, SetMaintenancePolicy,
        RepairCluster,
    }
    // NO_UPGRADES is the zero.
    ExclusionScope { NoMinorUpgrades = 1, NoMinorOrNodeUpgrades = 2 }
    EncryptionState { Encrypted = 1, Decrypted = 2, AllObjectsEncryptionEnabled = 3 }
    ImagePolicy { Disabled = 1, ProjectSingletonPolicyEnforce = 2 }
    ConditionCode { GceStockout, GceQuotaExceeded }
    CanonicalCode { ResourceExhausted = 8, FailedPrecondition = 9, Internal = 13 }
}

message! {
    Switch { enabled: bool }

    Cluster {
        name: String,
        description: String,
        network: String,
        subnetwork: String,
        locations: Vec<String>,
        initial_cluster_version: String,
        release_channel: Option<ReleaseChannel>,
        resource_labels: Labels,
        node_pools: Vec<NodePool>,
        ip_allocation_policy: Option<IpAllocation>,
        network_config: NetworkConfig,
        control_plane_endpoints_config: EndpointsConfig,
        workload_identity_config: Option<WorkloadIdentity>,
        shielded_nodes: Option<Switch>,
        addons_config: Addons,
        monitoring_config: Monitoring,
        logging_config: Logging,
        autopilot: Option<Switch>,
        autoscaling: ClusterAutoscaling,
        private_cluster_config: PrivateCluster,
        maintenance_policy: MaintenancePolicy,
        fleet: Option<Fleet>,
        authenticator_groups_config: Option<GroupsConfig>,
        cost_management_config: Option<Switch>,
        binary_authorization: Option<BinaryAuthorization>,
        database_encryption: Option<DatabaseEncryption>,
        // Instead of `node_pools`, these two describe one pool, `default-pool`.
        initial_node_count: u32,
        node_config: Option<NodeConfig>,
        // Terraform's provider always sends these three. They are taken only as off.
        legacy_abac: Option<Switch>,
        network_policy: Option<Switch>,
        notification_config: Option<Notifications>,

        id: String,
        location: String,
        zone: String,
        self_link: String,
        status: Status,
        status_message: String,
        conditions: Vec<Condition>,
        create_time: String,
        current_master_version: String,
        current_node_version: String,
        current_node_count: u32,
        cluster_ipv4_cidr: String,
        endpoint: String,
        master_auth: MasterAuth,
        label_fingerprint: String,
        etag: String,
    }
    ClusterAutoscaling {
        autoscaling_profile: Profile,
        enable_node_autoprovisioning: bool,
        autoprovisioning_node_pool_defaults: Option<NodeDefaults>,
    }
    NodeDefaults {
        service_account: String,
        oauth_scopes: Vec<String>,
        image_type: String,
        management: Option<Management>,
        boot_disk_kms_key: String,
    }
    PrivateCluster { master_ipv4_cidr_block: String, enable_private_nodes: bool }
    MaintenancePolicy { window: MaintenanceWindow, resource_version: String }
    MaintenanceWindow {
        daily_maintenance_window: Option<DailyWindow>,
        recurring_window: Option<RecurringWindow>,
        maintenance_exclusions: std::collections::BTreeMap<String, TimeWindow>,
    }
    RecurringWindow { window: TimeWindow, recurrence: String }
    TimeWindow { start_time: Time, end_time: Time, maintenance_exclusion_options: Option<ExclusionOptions> }
    ExclusionOptions { scope: ExclusionScope }
    BinaryAuthorization { enabled: bool, evaluation_mode: ImagePolicy }
    DatabaseEncryption { state: EncryptionState, key_name: String }
    DailyWindow { start_time: String, duration: String }
    Notifications { pubsub: Option<Switch> }
    Fleet { project: String, membership: String }
    GroupsConfig { enabled: bool, security_group: String }
    ReleaseChannel { channel: Channel }
    IpAllocation {
        use_ip_aliases: bool,
        stack_type: StackType,
        cluster_secondary_range_name: String,
        services_secondary_range_name: String,
        cluster_ipv4_cidr_block: String,
        services_ipv4_cidr_block: String,
    }
    NetworkConfig {
        network: String,
        subnetwork: String,
        datapath_provider: DatapathProvider,
        default_enable_private_nodes: Option<bool>,
        enable_multi_networking: bool,
    }
    EndpointsConfig { dns_endpoint_config: Option<DnsEndpoint>, ip_endpoints_config: Option<IpEndpoints> }
    DnsEndpoint {
        allow_external_traffic: Option<bool>,
        enable_k8s_tokens_via_dns: Option<bool>,
        enable_k8s_certs_via_dns: Option<bool>,
        endpoint: String,
    }
    IpEndpoints {
        enabled: Option<bool>,
        enable_public_endpoint: Option<bool>,
        global_access: Option<bool>,
        private_endpoint_subnetwork: String,
        authorized_networks_config: Option<AuthorizedNetworks>,
        public_endpoint: String,
        private_endpoint: String,
    }
    AuthorizedNetworks { enabled: bool, cidr_blocks: Vec<CidrBlock> }
    CidrBlock { display_name: String, cidr_block: String }
    WorkloadIdentity { workload_pool: String }
    Addons {
        ray_operator_config: Option<RayOperator>,
        gcs_fuse_csi_driver_config: Option<Switch>,
        gcp_filestore_csi_driver_config: Option<Switch>,
        gce_persistent_disk_csi_driver_config: Option<Switch>,
        lustre_csi_driver_config: Option<Switch>,
        http_load_balancing: Option<LoadBalancing>,
    }
    LoadBalancing { disabled: bool }
    RayOperator {
        enabled: bool,
        ray_cluster_logging_config: Option<Switch>,
        ray_cluster_monitoring_config: Option<Switch>,
    }
    Monitoring { component_config: Option<MonitoredSet>, managed_prometheus_config: Option<Switch> }
    MonitoredSet { enable_components: Vec<Monitored> }
    Logging { component_config: Option<LoggedSet> }
    LoggedSet { enable_components: Vec<Logged> }
    MasterAuth { cluster_ca_certificate: String }

    NodePool {
        name: String,
        initial_node_count: u32,
        locations: Vec<String>,
        autoscaling: Option<Autoscaling>,
        management: Option<Management>,
        config: NodeConfig,
        version: String,
        placement_policy: Placement,
        queued_provisioning: Option<Switch>,
        network_config: PoolNetworks,

        self_link: String,
        status: Status,
        status_message: String,
        conditions: Vec<Condition>,
        instance_group_urls: Vec<String>,
        max_pods_constraint: MaxPods,
        upgrade_settings: UpgradeSettings,
        etag: String,
    }
    Placement { r#type: PlacementType, policy_name: String, tpu_topology: String }
    PoolNetworks {
        additional_node_network_configs: Vec<NodeNetwork>,
        enable_private_nodes: Option<bool>,
        pod_ipv4_cidr_block: String,
    }
    NodeNetwork { network: String, subnetwork: String }
    Autoscaling {
        enabled: bool,
        min_node_count: u32,
        max_node_count: u32,
        total_min_node_count: u32,
        total_max_node_count: u32,
        location_policy: LocationPolicy,
    }
    Management { auto_upgrade: bool, auto_repair: bool }
    NodeConfig {
        machine_type: String,
        disk_size_gb: u32,
        disk_type: String,
        boot_disk_kms_key: String,
        image_type: String,
        service_account: String,
        oauth_scopes: Vec<String>,
        labels: Labels,
        resource_labels: Labels,
        metadata: Labels,
        tags: Vec<String>,
        taints: Vec<Taint>,
        spot: bool,
        accelerators: Vec<Accelerator>,
        gcfs_config: Option<Switch>,
        gvnic: Option<Switch>,
        workload_metadata_config: Option<WorkloadMetadata>,
        shielded_instance_config: Option<ShieldedInstance>,
        ephemeral_storage_local_ssd_config: Option<LocalSsds>,
        local_nvme_ssd_block_config: Option<LocalSsds>,
        local_ssd_count: u32,
        logging_config: NodeLogging,
        flex_start: Option<bool>,
        reservation_affinity: ReservationAffinity,
        // Only in v1beta1.
        host_maintenance_policy: Option<HostMaintenance>,
    }
    NodeLogging { variant_config: VariantConfig }
    VariantConfig { variant: LoggingVariant }
    ReservationAffinity { consume_reservation_type: Consumption, key: String, values: Vec<String> }
    HostMaintenance { maintenance_interval: MaintenanceInterval }
    Taint { key: String, value: String, effect: Effect }
    Accelerator {
        accelerator_count: Int64,
        accelerator_type: String,
        gpu_driver_installation_config: Option<Driver>,
    }
    Driver { gpu_driver_version: DriverVersion }
    WorkloadMetadata { mode: MetadataMode }
    ShieldedInstance { enable_secure_boot: bool, enable_integrity_monitoring: bool }
    LocalSsds { local_ssd_count: u32 }
    MaxPods { max_pods_per_node: Int64 }
    UpgradeSettings { max_surge: u32, max_unavailable: u32, strategy: UpgradeStrategy }
    Condition { code: ConditionCode, canonical_code: CanonicalCode, message: String }

    Operation {
        name: String,
        zone: String,
        location: String,
        operation_type: OperationType,
        status: OperationStatus,
        self_link: String,
        target_link: String,
        start_time: String,
        end_time: String,
        status_message: String,
        error: Option<OperationError>,
        cluster_conditions: Vec<Condition>,
        nodepool_conditions: Vec<Condition>,
    }
    OperationError { code: i32, message: String }
}

pub fn is_on(switch: &Option<Switch>) -> bool {
    switch.as_ref().is_some_and(|switch| switch.enabled)
}

impl Cluster {
    pub fn channel(&self) -> Channel {
        self.release_channel.as_ref().map(|release| release.channel).unwrap_or_default()
    }

    pub fn pod_block(&self) -> String {
        let policy = self.ip_allocation_policy.as_ref();
        policy.map(|policy| policy.cluster_ipv4_cidr_block.clone()).unwrap_or_default()
    }

    pub fn is_autopilot(&self) -> bool {
        is_on(&self.autopilot)
    }

    pub fn has_dataplane_v2(&self) -> bool {
        self.network_config.datapath_provider == DatapathProvider::AdvancedDatapath
    }

    pub fn has_load_balancing(&self) -> bool {
        self.addons_config.http_load_balancing.as_ref().is_none_or(|addon| !addon.disabled)
    }

    pub fn has_workload_identity(&self) -> bool {
        self.workload_identity_config
            .as_ref()
            .is_some_and(|config| !config.workload_pool.is_empty())
    }

    pub fn dns_endpoint_open(&self) -> bool {
        let config = self.control_plane_endpoints_config.dns_endpoint_config.as_ref();
        config.is_some_and(|config| config.allow_external_traffic == Some(true))
    }

    pub fn ip_endpoint_open(&self) -> bool {
        let config = self.control_plane_endpoints_config.ip_endpoints_config.as_ref();
        config.is_some_and(|config| config.enabled == Some(true))
    }
}

impl NodePool {
    pub fn extra_networks(&self) -> &[NodeNetwork] {
        &self.network_config.additional_node_network_configs
    }

    /// The GPU model of a node, and how many it has.
    pub fn gpus(&self) -> Option<(&str, u64)> {
        let gpus = self.config.accelerators.first()?;
        Some((&gpus.accelerator_type, gpus.accelerator_count.0))
    }

    /// The most nodes that the autoscaler may run, over all zones.
    pub fn autoscale_to(&self) -> Option<u32> {
        let limits = self.autoscaling.as_ref().filter(|limits| limits.enabled)?;
        let by_zone = limits.max_node_count.saturating_mul(self.locations.len() as u32);
        Some(limits.total_max_node_count.max(by_zone))
    }
}
