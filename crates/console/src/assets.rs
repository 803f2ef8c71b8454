//! The files that every page loads, built into the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

/// A file of the console's.
#[derive(Hash)]
pub struct Asset {
    pub name: &'static str,
    pub media_type: &'static str,
    pub text: &'static str,
}

macro_rules! script {
    ($name:literal) => {
        Asset {
            name: $name,
            media_type: "text/javascript; charset=utf-8",
            text: include_str!(concat!("../assets/scripts/", $name)),
        }
    };
}

static STYLE_TEXT: LazyLock<String> = LazyLock::new(|| {
    [include_str!("../assets/console.css"), dandori_authoring::graph::STYLE].concat()
});

pub(crate) static STYLE: LazyLock<Asset> = LazyLock::new(|| Asset {
    name: "console.css",
    media_type: "text/css; charset=utf-8",
    text: STYLE_TEXT.as_str(),
});

pub(crate) static ICON: Asset = Asset {
    name: "icon.svg",
    media_type: "image/svg+xml",
    text: include_str!("../assets/icon.svg"),
};

pub(crate) static THEME: Asset = script!("theme.js");

/// The console works as plain links and forms, and each of these adds to that. A page names them
/// all, so that the browser need not find them one import at a time.
pub(crate) static MODULES: &[Asset] = &[
    script!("dom.js"),
    script!("notice.js"),
    script!("server.js"),
    script!("updates.js"),
    script!("forms.js"),
    script!("selection.js"),
    script!("downloads.js"),
    script!("frame.js"),
    script!("graph.js"),
    script!("typing.js"),
    script!("drafts.js"),
    script!("editor.js"),
];

/// Every file.
pub fn all() -> impl Iterator<Item = &'static Asset> {
    [&*STYLE, &ICON, &THEME].into_iter().chain(MODULES)
}

impl Asset {
    /// Its folder changes with the content of any file, so that browsers may keep them for good.
    pub fn path(&self) -> String {
        static VERSION: LazyLock<u64> = LazyLock::new(|| {
            let mut hasher = DefaultHasher::new();
            all().for_each(|asset| asset.hash(&mut hasher));
            hasher.finish()
        });
        format!("/assets/{:x}/{}", *VERSION, self.name)
    }
}
