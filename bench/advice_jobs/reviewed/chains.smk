# Samples a spin lattice at several temperatures. The one near the transition needs most sweeps.
SWEEPS = {"1.6": 700, "1.8": 700, "2.0": 700, "2.1": 700, "2.3": 2800}

rule all:
    input: "critical.txt", expand("cold_{t}.txt", t=list(SWEEPS)[:-1])

rule cold:
    output: "cold_{t}.txt"
    priority: 1
    params: sweeps=lambda w: SWEEPS[w.t]
    shell: "OMP_NUM_THREADS=1 ./lattice {params.sweeps} {wildcards.t} > {output}"

rule critical:
    output: "critical.txt"
    priority: int(config.get("critical_priority", 0))
    params: sweeps=SWEEPS["2.3"]
    shell: "OMP_NUM_THREADS=1 ./lattice {params.sweeps} 2.3 > {output}"
