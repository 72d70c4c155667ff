version: 1
name: rocket_factory
inventory: {}
goal: {stored: rocket, count: 10}
blocked_actions: [craft]
keep_surplus: false
legend:
  .: {block: dirt}
  '~': {block: water}
  c: {block: coal}
  a: {block: coal, machine: miner, facing: down}
  u: {block: copper}
  v: {block: dirt, machine: conveyor_belt, facing: down}
  '>': {block: dirt, machine: conveyor_belt, facing: right}
  b: {block: dirt, machine: crossing, facing: left}
  d: {block: copper, machine: conveyor_belt, facing: down}
  <: {block: dirt, machine: conveyor_belt, facing: left}
  ^: {block: dirt, machine: conveyor_belt, facing: up}
  e: {block: dirt, machine: splitter, facing: up}
  f: {block: copper, machine: conveyor_belt, facing: right}
  F: {block: dirt, machine: furnace, facing: down}
  g: {block: copper, machine: miner, facing: left}
  h: {block: dirt, machine: arm, facing: down}
  t: {block: tin}
  j: {block: silicon, machine: miner, facing: up}
  s: {block: silicon}
  k: {block: dirt, machine: arm, facing: up}
  A: {block: dirt, machine: assembler, facing: down}
  m: {block: dirt, machine: arm, facing: left}
  n: {block: dirt, machine: crossing, facing: right}
  o: {block: dirt, machine: arm, facing: right}
  p: {block: iron, machine: conveyor_belt, facing: left}
  q: {block: silicon, machine: conveyor_belt, facing: up}
  r: {block: silicon, machine: arm, facing: down}
  w: {block: dirt, machine: crossing, facing: down}
  x: {block: copper, machine: crossing, facing: left}
  i: {block: iron}
  y: {block: silicon, machine: arm, facing: up}
  z: {block: silicon, machine: conveyor_belt, facing: right}
  B: {block: silicon, machine: conveyor_belt, facing: down}
  C: {block: dirt, machine: splitter, facing: left}
  D: {block: iron, machine: conveyor_belt, facing: right}
  E: {block: tin, machine: miner, facing: right}
  G: {block: silicon, machine: conveyor_belt, facing: left}
  H: {block: coal, machine: miner, facing: up}
  I: {block: coal, machine: miner, facing: right}
  J: {block: tin, machine: conveyor_belt, facing: up}
  K: {block: limestone, machine: conveyor_belt, facing: up}
  L: {block: tin, machine: miner, facing: left}
  M: {block: coal, machine: conveyor_belt, facing: up}
  l: {block: limestone}
  N: {block: limestone, machine: conveyor_belt, facing: down}
  O: {block: coal, machine: miner, facing: left}
  Q: {block: coal, machine: conveyor_belt, facing: down}
  R: {block: coal, machine: splitter, facing: up}
  P: {block: dirt, machine: pallet, facing: down}
  S: {block: dirt, machine: crossing, facing: up}
  T: {block: limestone, machine: conveyor_belt, facing: right}
  U: {block: iron, machine: miner, facing: up}
  V: {block: iron, machine: miner, facing: right}
  W: {block: limestone, machine: assembler, facing: down}
  X: {block: iron, machine: miner, facing: left}
  Y: {block: iron, machine: arm, facing: left}
  Z: {block: iron, machine: furnace, facing: down}
  '0': {block: copper, machine: miner, facing: up}
  '1': {block: iron, machine: splitter, facing: up}
  '2': {block: iron, machine: conveyor_belt, facing: up}
  '3': {block: tin, machine: arm, facing: up}
  '4': {block: copper, machine: miner, facing: down}
  '5': {block: tin, machine: conveyor_belt, facing: right}
  '6': {block: tin, machine: assembler, facing: down}
  '7': {block: tin, machine: miner, facing: down}
  '8': {block: coal, machine: conveyor_belt, facing: left}
  '9': {block: coal, machine: arm, facing: left}
  Ā: {block: silicon, machine: arm, facing: left}
  '@': {block: dirt}
map: |
  @.................~cc.............~~~~..........
  ~............~~~~~~c........~...................
  ~~.~..............~c........~...................
  ~~~~..............~a....~~~~~..................u
  ~.~...............~v.........................uuu
  ~~~~..............>b>>>>dv<<<<<<<<<<<<<.......uu
  ~~.~~.............^evuuufF.......~~~~~^<<<<v<<gu
  ~..~~..............v<.u..h.......~.....ttt^v...u
  ~~~>>>>>>>>>>>>>>>>F....v<....~~.~......t.^v....
  ~..j...............h....v...~~~~~~~~..ttt.^v.~..
  .sss.v<............v.u..v.......~~~~..t...^v.~~~
  ..ss.vk............vuu..vv<<<<<..~~.......^e>>v.
  ..s.>AF<......~....ddmA<n<>Aovk.~~v<<<p<<<....v.
  ....qrqw<<<<<<~~~~.>xvkv<.^^<>A<<<<...i..k....v.
  ...syzB^.....C<<~~~~v>A<..k.^<<<<<>>>>DD>A<<<mF.
  .tE>FGnw<<<<<<.^<.~.v.>>>>F<<<...^^..iii......^.
  tt.~.sv^........HcI>b>C>v~~~.Jtt.^k..ii.......^.
  t.~~~.vK.~.~~..~aI>>b>bC>>>>vCL..^F<..........Mc
  ~~~.~.vK~~~.~~.~v.v<<.v>>v..F<tt.^^^........caMc
  ~~...lNKl.~~~~~~v.v...v..v..h....kCw<<<<<<<OQR^.
  ~~.P..>STv~.~.~~v.v...v..v..>v...F<^..~....v<...
  ~~>^<..^<>>>v.~~v.v...v..v...v...^>^..~....v....
  ~.^.k...^<vmA<~.v.v...Fo>b>>>A..>S^...~~~~~v....
  ~>S>A<<<vw<..^<mF<n<<.^..v~~~h..^^.........v....
  .^^>>A<w<^<....v<<<.Ui^>>Fv<<<..^^.........v....
  .^^w<h.^<<w<<<.v....iVC^.hv.....^^.........v....
  .^e^^<...~^<<^<n<<<<p<>^v<v~....^^.........v....
  ve^.^....~~.^..v.....^.v<v<~....^^.........v....
  v^<<w<<<<<~.^..v.....^mA<<.~~~..^^.........v....
  >>v.^<<..^~.^..v................^^.........v....
  .ve>>>S>v^~vw<mA<...............^^.........v....
  .>>TWo^<v^~v^<<.^mA<<<<<<<......^^.........v....
  ..ll^evkv^<<ve^...^<.~...^......^^.........v....
  ...llk>A<..v<^X....^.~...^......^^.........v....
  ...l.A<.v<<n<YZ<<..^.~...^......^0uuu~~~~~~v....
  .....^^mA<.vv12i2..3.~...^......j.4u.v<<<<<<....
  .....^<..^mF<2>>S556<~~..^....sss.v..v..........
  ......^.....>S^.CLt7^<~..^....ss..v..v..........
  ......k..i.ik^.>b5vv.k...^........v.v<..~~~.....
  ......F<vXiDAHI^v.vv>AmF<w<<<<<<<<vv<.~~~~~~....
  ......^C<..^^889F.v>S>v^.^<G<ĀA<<C<v~~~~~..~....
  ......^>>>vkvOvO^.v.^.v^..szzz^.^>vv~~~.........
  ......^<<.>Fvve>^.v.k.v^...y....^.vv.~.......~..
  ........^~.^n<....v>F<eS>>>F....^.vv........~~~.
  ........^~~.v.....>C>>>S>>>^....^.vv.......~~...
  ........^<<<v......>^>>^........^mF<....~~~~~...
  ...........^e>>>>>>>>^...................~~~~...
  ......................................~~~~~~~~..
steps: 5000
