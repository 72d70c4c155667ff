"""Works the editor as a person does: every action is an event in pygame's queue."""

import pygame

from factoriax.tools.editor.screen import LEFT
from factoriax.tools.editor.window import Window

_MODS = {"ctrl": pygame.KMOD_LCTRL, "shift": pygame.KMOD_LSHIFT}


def key_event(keys):
    *mods, name = keys.split("+")
    typed = name if len(name) == 1 and not mods else ""
    mod = sum(_MODS[mod] for mod in mods)
    return pygame.Event(pygame.KEYDOWN, key=pygame.key.key_code(name), mod=mod, unicode=typed)


class User:
    def __init__(self, editor):
        self.editor, self.document, self.window = editor, editor.document, Window(editor)

    def send(self, *events):
        for event in events:
            pygame.event.post(event)
        self.window.pump()

    def keys(self, keys):
        self.send(*map(key_event, keys.split()))

    def click(self, command):
        left, top, right, bottom = self.window.shown.buttons[command]
        self._drag([((left + right) // 2, (top + bottom) // 2)], pygame.BUTTON_LEFT)

    def point(self, spot):
        (x, y), half = self.editor.view.point_of(spot), self.editor.view.scale // 2
        return LEFT + x + half, y + half

    def hover(self, spot):
        self.send(pygame.Event(pygame.MOUSEMOTION, pos=self.point(spot)))

    def wheel(self, turns):
        self.send(*[pygame.Event(pygame.MOUSEWHEEL, y=1 if turns > 0 else -1)] * abs(turns))

    def paint(self, tool, *spots, shift=False):
        """Drags through these tiles; with the right button if there is no tool."""
        if tool is not None:
            self.click(f"tool:{tool}")
        pygame.key.set_mods(pygame.KMOD_LSHIFT * shift)
        self._drag(
            list(map(self.point, spots)), pygame.BUTTON_LEFT if tool else pygame.BUTTON_RIGHT
        )
        pygame.key.set_mods(0)

    def _drag(self, points, button):
        self.send(
            pygame.Event(pygame.MOUSEBUTTONDOWN, pos=points[0], button=button),
            *(pygame.Event(pygame.MOUSEMOTION, pos=point) for point in points),
            pygame.Event(pygame.MOUSEBUTTONUP, pos=points[-1], button=button),
        )

    def close(self):
        self.send(pygame.Event(pygame.QUIT))

    def saved(self):
        self.keys("ctrl+s")
        assert self.editor.dialog is None, self.editor.dialog
        return self.document.path.read_bytes().decode()

    def draw_a_mine(self):
        """On a new 5x4 level: a miner on iron, and belts around a corner to a pallet."""
        self.keys("o 4 0 return")
        self.paint("iron", (0, 0), (1, 0))
        self.paint("water", (0, 2), (1, 3), shift=True)
        self.paint("miner", (1, 0))
        self.paint("conveyor_belt", (2, 0), (3, 0), (3, 1))
        self.paint("pallet", (3, 2))
        self.paint("player", (4, 3))
        self.paint("turn", (4, 3))
        self.keys("i")
        self.click("number:arm")
        self.keys("1 2 return g")
        self.click("kind:stored")
        self.click("item:iron_ore")
        self.keys("3 return t 3 0 return")
