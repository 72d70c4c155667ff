# A goal that only a working factory meets. The wire and the ore in hand are of no use for it.
version: 2
summary: Place the miner and the arm, so that wire keeps reaching the pallet.
steps: 120
stop_at_goal: true

map: |
  .......
  C>>A.P.
  .......
  ~~.@..~

legend:
  C: {block: copper, ore: 500}
  ">": {machine: conveyor_belt, facing: right}
  A: assembler
  P: pallet

inventory: {miner: 1, arm: 1, wire: 20, copper_ore: 20}

recipes:
  - {output: wire, inputs: {copper_ore: 2}, ticks: 3}

goal: {rate: wire, count: 4, ticks: 20}

achievements:
  - {id: miner_digs, produced: copper_ore, hint: A miner digs the tile that it stands on.}
  - {id: first_wire, in_order: [{produced: copper_ore}, {produced: wire}]}
  - {id: steady, rate: wire, count: 4, ticks: 20, weight: 3}
