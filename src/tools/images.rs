//! Which pictures a model can be shown. Its API refuses a whole conversation for one that it cannot.

use imagesize::ImageType;

/// The least of the large providers' limits.
const MAX_SIDE: usize = 8000;

/// From its start. Text can begin as a GIF does, but has no NUL.
pub(super) fn is_image(start: &[u8]) -> bool {
    imagesize::image_type(start).is_ok() && start.contains(&0)
}

/// Gives its MIME type, or else words to follow its name.
pub fn check_image(bytes: &[u8]) -> Result<&'static str, String> {
    let has = |marker: &[u8]| bytes.windows(marker.len()).rev().any(|it| it == marker);
    let (mime, is_whole) = match imagesize::image_type(bytes) {
        Ok(ImageType::Png) => ("image/png", has(b"IEND")),
        Ok(ImageType::Jpeg) => ("image/jpeg", has(&[0xff, 0xd9])),
        Ok(ImageType::Gif) => ("image/gif", bytes.ends_with(b";")),
        Ok(ImageType::Webp) => {
            let stated = bytes[4..].first_chunk().map_or(u32::MAX, |len| u32::from_le_bytes(*len));
            ("image/webp", stated as usize + 8 <= bytes.len())
        }
        _ => return Err("is not a PNG, JPEG, GIF or WebP image".into()),
    };
    let size = imagesize::blob_size(bytes).ok().filter(|_| is_whole).ok_or("is a damaged image")?;
    if size.width.max(size.height) > MAX_SIDE {
        return Err(format!(
            "is {} by {} pixels; make a copy of at most {MAX_SIDE} a side",
            size.width, size.height
        ));
    }
    Ok(mime)
}
