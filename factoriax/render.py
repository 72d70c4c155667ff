"""Frames with a HUD, and videos of recordings."""

from factoriax.game.render.video import check_video_path, frame, save_video

__all__ = ["check_video_path", "frame", "save_video"]
