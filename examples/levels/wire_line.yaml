# A factory with its own recipe and one machine missing. Nothing can be made by hand.
version: 1
summary: Place the missing arm, so that wire reaches the pallet.
steps: 120
stop_at_goal: true

map: |
  .......
  M>>A.P.
  .......
  ~~.@..~

legend:
  M: {block: copper, ore: 200, machine: miner, facing: right}
  ">": {machine: conveyor_belt, facing: right}
  A: {machine: assembler, in0: {copper_ore: 1}}
  P: pallet

inventory: {arm: 1}

recipes:
  - {output: wire, inputs: {copper_ore: 2}, ticks: 3, machine: assembler}

blocked_actions: [craft, deposit, withdraw]

goal: {stored: wire, count: 10}

achievements:
  - {id: place_arm, placed: arm, hint: An arm moves items from behind it to the front.}
  - {id: first_wire, stored: wire}
  - {id: ten_wires, stored: wire, count: 10, weight: 3}
