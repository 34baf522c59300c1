//! Time zones, as windows and polls name them.

use jiff::tz::TimeZone;

pub(crate) fn named(name: &str) -> Result<TimeZone, String> {
    let unknown = |_| format!("{name:?} is not a time zone; name one like \"Europe/Paris\"");
    TimeZone::get(name).map_err(unknown)
}
