# yaml-language-server: $schema=../../schemas/job.schema.json
# keelway run NAME --file examples/jobs/train.yaml --wait
nodes: 2
workdir: .  # this folder, without what .gitignore matches
command: [torchrun, train.py, --epochs, "3"]
env: {HF_HOME: /data/hf}
maxRestarts: 1
timeout: 12h
