# A wire takes two recipes, one of them in a machine that has to be placed first.
version: 2
summary: Hold two wires.
steps: 200

map: |
  .....
  .....
  .....
  .....

scatter:
  - {block: copper, ore: 90}
  - {block: coal, ore: 90}
  - {player: true}

inventory: {assembler: 1}

recipes:
  - {output: copper_plate, inputs: {copper_ore: 1, coal: 1}, machine: furnace}
  - {output: wire, inputs: {copper_plate: 3, coal: 2}, ticks: 5, machine: assembler}

blocked_actions: [craft_wire]

goal: {holds: wire, count: 2}

achievements:
  - {id: plate, holds: copper_plate}
  - {id: wire, holds: wire}
