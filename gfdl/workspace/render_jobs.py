"""A synthesized view, rendered in the background so that a page can show each draft."""

from uuid import uuid4

from gfdl.animation.encoding import Animation
from gfdl.animation.rendering import RepaintRenderer, render_animation
from gfdl.animation.transition import Transition
from gfdl.workspace.jobs import Job, JobQueue

# Feature inversion takes every core. Color transfer and the other views never wait in this queue.
_INVERSION_QUEUE = JobQueue()


class RenderJob(Job):
    """Renders the `view` of `transition` within `size` pixels, showing `draft` meanwhile.

    `animation` is the best so far, and `version` increases with each. The final one is cached
    with the transition.
    """

    def __init__(
        self, transition: Transition, view: str, size: int, draft: Animation | None = None
    ) -> None:
        super().__init__(lambda job: self._render())
        self.transition, self.view, self._size = transition, view, size
        self.animation = transition.animations.get((view, size), draft)
        self.id = uuid4().hex
        self.version = int(self.animation is not None)
        self._has_ended = (view, size) in transition.animations

    @property
    def is_working(self) -> bool:
        return not (self._has_ended or self.is_cancelled)

    def start_if_pending(self) -> None:
        """Start once the browser waits for frames. Any earlier, it would slow the page's draw."""
        if self.is_working and self.ident is None:
            self.start()

    def run(self) -> None:
        """Render, and then mark the job as ended, whatever the outcome."""
        super().run()
        self._has_ended = True

    def cancel(self) -> None:
        """Stop after the current step. A job that has ended keeps its result."""
        if not self._has_ended:
            super().cancel()
            _INVERSION_QUEUE.notify()

    def _render(self) -> None:
        if self.view == "repaint":
            self._render_repaint()
        else:
            self._publish(render_animation(self.transition, self.view, self._size))

    def _render_repaint(self) -> None:
        renderer = RepaintRenderer(self.transition, self._size)
        if self.animation is None:
            self._publish(renderer.render_colors())
        if renderer.can_invert_features:
            self._publish_drafts(renderer)
        assert self.animation
        self.transition.animations[self.view, self._size] = self.animation

    def _publish_drafts(self, renderer: RepaintRenderer) -> None:
        _INVERSION_QUEUE.enqueue(self)
        try:
            _INVERSION_QUEUE.wait_for_turn(self)
            self.report("Repainting", 0, 1)
            for draft in renderer.render_drafts():
                self.report("Repainting", 0, 1)
                if draft:
                    self._publish(draft)
        finally:
            _INVERSION_QUEUE.remove(self)

    def _publish(self, animation: Animation) -> None:
        self.animation = animation
        self.version += 1
