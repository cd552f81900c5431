"""Caption overlays for exported frames."""

from contextlib import suppress
from functools import lru_cache

from PIL import Image, ImageDraw, ImageFont

type Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

# Fonts of Linux, Windows and macOS, by preference. Pillow's default covers little beyond ASCII.
_SYSTEM_FONT_NAMES = (
    *("DejaVuSans.ttf", "NotoSans-Regular.ttf", "segoeui.ttf", "Arial.ttf", "Arial Unicode.ttf"),
    *("NotoSansCJK-Regular.ttc", "wqy-zenhei.ttc", "msyh.ttc", "malgun.ttf", "Nirmala.ttf"),
    *("DroidSansFallbackFull.ttf", "FreeSerif.ttf", "unifont.otf"),
)
_PRIVATE_USE_CHARACTER = "\U0010fffd"  # Fonts render it as their missing-glyph symbol.
_MIN_FONT_SIZE = 10  # Pixels.
_FRAME_SIDE_EMS = 28  # The frame's shorter side, in multiples of the font size.
_MARGIN_EMS = 1.2  # Left and right of the text.
_PADDING_EMS = 0.5  # Between the text and the edge of its background.
_BACKGROUND_RGBA = (0, 0, 0, 150)
_FONT_CACHE_SIZE = 256  # Pairs of character set and font size.
_SYSTEM_FONT_CACHE_SIZE = 8  # Font sizes.


def draw_caption(frame: Image.Image, text: str) -> None:
    """Draw `text` in the lower left corner of `frame`, in place, wrapped to the frame's width."""
    font_size = max(_MIN_FONT_SIZE, min(frame.size) // _FRAME_SIDE_EMS)
    characters = "".join(sorted(set(text)))
    font = _select_font(characters, font_size)
    draw = ImageDraw.Draw(frame, "RGBA")
    margin = _MARGIN_EMS * font_size
    padding = _PADDING_EMS * font_size
    wrapped_text = _wrap_text(draw, text, font, max_width=frame.width - 2 * margin)
    *_, width, height = draw.multiline_textbbox((0, 0), wrapped_text, font)
    left, top = margin, frame.height - font_size - height
    box = (left - padding, top - padding / 2, left + width + padding, top + height + padding)
    draw.rounded_rectangle(box, radius=padding, fill=_BACKGROUND_RGBA)
    draw.multiline_text((left, top), wrapped_text, "white", font)


def _wrap_text(draw: ImageDraw.ImageDraw, text: str, font: Font, max_width: float) -> str:
    """Break `text` into lines of at most `max_width` pixels, at spaces where there are any."""
    lines = [""]
    for character in text:
        if draw.textlength(lines[-1] + character, font) > max_width:
            prefix, _, last_word = lines.pop().rpartition(" ")
            lines += [prefix, last_word] if prefix else [last_word, ""]
        lines[-1] += character
    return "\n".join(line.strip() for line in lines)


@lru_cache(maxsize=_FONT_CACHE_SIZE)
def _select_font(characters: str, font_size: int) -> Font:
    """Return the first font with the fewest missing glyphs among `characters`."""
    default_font = ImageFont.load_default(font_size)
    if characters.isascii():
        return default_font

    def count_missing_glyphs(font: Font) -> int:
        missing_glyph = bytes(font.getmask(_PRIVATE_USE_CHARACTER))
        glyphs = [bytes(font.getmask(character)) for character in characters.strip()]
        return glyphs.count(missing_glyph)

    return min([*_load_system_fonts(font_size), default_font], key=count_missing_glyphs)


@lru_cache(maxsize=_SYSTEM_FONT_CACHE_SIZE)
def _load_system_fonts(font_size: int) -> list[Font]:
    fonts: list[Font] = []
    for name in _SYSTEM_FONT_NAMES:
        with suppress(OSError):  # The font is not installed.
            fonts.append(ImageFont.truetype(name, font_size))
    return fonts
