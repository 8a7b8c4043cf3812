# A CPU head and spot GPU workers on AWS. From the root of this checkout:
#
#   ray up ray_cluster.yaml
#   ray dashboard ray_cluster.yaml      # a tunnel to the head; leave it open in another terminal
#   despur submit JOB --mirror s3://BUCKET/FOLDER
#
# First replace the two values that say REPLACE; docs/cluster.md has the commands that give them.
cluster_name: despur
# `ray up` sends this machine's token (~/.ray/auth_token, made if need be) to every node.
auth_mode: token
max_workers: 16
upscaling_speed: 4.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  # Released workers are terminated. Stopped ones would keep their disks, and be billed for them.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  # The tag's Ray must be the one in constraints.txt.
  image: rayproject/ray:2.61.0-py311-gpu
  container_name: despur
  pull_before_run: false
  run_options: ["--ulimit nofile=65536:65536"]
  # Submitted studies then outlive the container.
  head_run_options: ["--volume /home/ubuntu/despur-studies:/home/ray/despur-studies"]

head_node_type: head
available_node_types:
  head:
    # The driver runs here, and no run does.
    resources: {CPU: 0}
    max_workers: 0
    node_config:
      InstanceType: m6i.2xlarge
      ImageId: &image ami-REPLACE
      # Without a group of your own, Ray makes one that opens SSH to the world.
      SecurityGroupIds: &groups [sg-REPLACE]
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 300, VolumeType: gp3, Encrypted: true}
  gpu:
    resources: {CPU: 4, GPU: 1}
    min_workers: 0
    max_workers: 16
    node_config:
      InstanceType: g5.xlarge
      InstanceMarketOptions: {MarketType: spot}
      ImageId: *image
      SecurityGroupIds: *groups
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}

# Only what the package is built from: Ray reads every mounted file, a virtual environment's too.
file_mounts:
  ~/despur/platform: ./platform
  ~/despur/jobs: ./jobs
  ~/despur/methods: ./methods
  ~/despur/search_spaces: ./search_spaces
  ~/despur/pyproject.toml: ./pyproject.toml
  ~/despur/constraints.txt: ./constraints.txt
  ~/despur/README.md: ./README.md
rsync_exclude: ["**/__pycache__"]

initialization_commands:
  - mkdir -p ~/despur-studies
  # A running container goes on seeing a single mounted file as it was at its start, so this writes
  # the new content into it. The folder under ray_tmp_mount is named for `cluster_name`.
  - >-
    if docker exec despur true 2>/dev/null; then
    for name in pyproject.toml constraints.txt README.md; do
    docker exec -i -u root despur sh -c "cat >/tmp/new && cat /tmp/new >/home/ray/despur/$name"
    </tmp/ray_tmp_mount/despur/~/despur/$name || exit 1; done; fi
setup_commands:
  - pip install --no-cache-dir -c ~/despur/constraints.txt ~/despur
head_setup_commands:
  - pip install --no-cache-dir boto3

# The dashboard, and with it the Jobs API, is on loopback. Ray sends one usage report even when
# reports are off, so its address is loopback too.
head_start_ray_commands:
  - ray stop
  - >-
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
    ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
