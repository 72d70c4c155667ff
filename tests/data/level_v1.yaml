# Every key of version 1, with the legend keys that YAML would misread.
version: 1
name: sample
summary: A bit of everything.
steps: 50
stop_at_goal: true
max_machines: 9
keep_surplus: false

map: |
  #1y..
  FP..n
  .@.2~

legend:
  "#": water
  1: {block: iron, ore: 40}
  y: coal
  F: {machine: furnace, facing: left, in0: {coal: 2}, out: {iron_plate: 010}}
  P: {machine: pallet, buffer: {wire: 256}}
  n: arm
  2: {player: true, facing: up, inventory: {miner: 1}}

inventory: {coal: 5}

recipes:
  - {output: iron_plate, inputs: {iron_ore: 1, coal: 2}, count: 2, ticks: 3, machine: furnace}
  - {output: wire, inputs: {iron_plate: 1}}

blocked_actions: [pickup, rotate]

goal: {mined: coal, count: 2}

achievements:
  - {id: dig, mined: iron_ore, name: Dig in, hint: Face the ore., weight: 0.5}
  - {id: stock, stored: wire, count: 256}
  - {id: coal_stock, stored: coal}
  - {id: arm, placed: arm}
  - {id: crew, holds: miner}
  - {id: study, consumed: tier2_science_pack}
