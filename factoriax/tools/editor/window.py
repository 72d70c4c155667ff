"""The editor's window: it shows the screen, and turns pygame's events into commands."""

import pygame

from factoriax.tools.editor import screen
from factoriax.tools.editor.editor import Editor
from factoriax.tools.editor.panel import Panel
from factoriax.tools.play import window as game_window

_MODIFIERS = ("shift", "ctrl", "meta", "alt")


def _command(event: pygame.Event) -> str:
    """Digits and signs go by what they type, which holds on any keyboard."""
    if event.unicode and event.unicode in "0123456789+-":
        return str(event.unicode)
    name = "return" if event.key == pygame.K_KP_ENTER else pygame.key.name(event.key)
    control = "ctrl+" if event.mod & (pygame.KMOD_CTRL | pygame.KMOD_META) else ""
    return control + ("shift+" if event.mod & pygame.KMOD_SHIFT else "") + name


class Window:
    """Needs the display that `factoriax.tools.play.window.display` opens."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self._open()

    def _open(self) -> None:
        self._surface = pygame.display.set_mode(screen.SIZE)
        pygame.key.set_repeat(*game_window.KEY_REPEAT_MS)
        pygame.event.set_allowed(pygame.MOUSEMOTION)
        self._draw()

    def _draw(self) -> None:
        self.shown: Panel = screen.draw(self.editor)
        image = self.shown.image
        self._surface.blit(pygame.image.frombytes(image.tobytes(), image.size, "RGB"))
        pygame.display.set_caption(f"Factoriax: editing {self.editor.document.path.name}")
        pygame.display.flip()

    def run(self) -> None:
        """Until the editor is closed. Ctrl+C in the terminal asks too, and a second one ends it."""
        clock, interrupted = pygame.time.Clock(), None
        while not self.editor.closed:
            try:
                self.pump()
                clock.tick(60)
            except KeyboardInterrupt:
                if interrupted is not None and self.editor.dialog is interrupted:
                    raise
                self.editor.trial = None
                self.editor.press("close")
                interrupted = self.editor.dialog
                self._open()

    def pump(self) -> None:
        """Deals with the events that are waiting. A trial takes over the window until it ends."""
        editor, stale = self.editor, False
        while not (editor.closed or editor.trial) and (event := pygame.event.poll()):
            self._handle(event)
            stale = True
        if stale and not editor.closed:
            self._draw()
        if editor.trial is not None:
            mode = editor.start_trial()
            pygame.event.clear(pygame.KEYDOWN)  # its key has been repeating all the while
            if mode is not None:
                game_window.show(mode)
            self._open()

    def _handle(self, event: pygame.Event) -> None:
        editor = self.editor
        if event.type in (pygame.MOUSEMOTION, pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP):
            editor.point_at((event.pos[0] - screen.LEFT, event.pos[1]))
        match event.type:
            case pygame.QUIT:
                editor.press("close")
            case pygame.KEYDOWN if not pygame.key.name(event.key).endswith(_MODIFIERS):
                editor.press(_command(event))
            case pygame.MOUSEWHEEL if event.y:
                editor.press("+" if event.y > 0 else "-")
            case pygame.MOUSEBUTTONDOWN if event.button in (
                pygame.BUTTON_LEFT,
                pygame.BUTTON_RIGHT,
            ):
                self._click(event.pos, event.button == pygame.BUTTON_RIGHT)
            case pygame.MOUSEBUTTONUP | pygame.WINDOWFOCUSLOST:
                editor.end_stroke()

    def _click(self, point: tuple[int, int], right: bool) -> None:
        self._draw()  # an earlier event of this frame may have opened or closed a dialog
        if (command := self.shown.command_at(point)) is None:
            self.editor.begin_stroke(right, bool(pygame.key.get_mods() & pygame.KMOD_SHIFT))
        elif not right:
            self.editor.press(command)
