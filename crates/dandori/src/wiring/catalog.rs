//! Builds the catalog from the configuration.

use std::path::Path;

use dandori_catalog::questions::Service;
use dandori_catalog::storage::Catalog;
use dandori_inventory::{LiveTable, Stores};

use crate::context::Context;

/// The configured catalog, as API calls and workflows may use it. Nothing is read yet.
pub fn service(context: &Context, stores: Stores) -> anyhow::Result<Service> {
    let config = context.config()?;
    let mut settings = config.catalog.clone();
    for path in
        settings.folders.iter_mut().chain(&mut settings.sync_folders).chain(&mut settings.prices)
    {
        *path = config.folder.join(&*path);
    }
    settings.sync_folders.extend(config.buckets.values().cloned());
    settings.folders.extend(settings.sync_folders.iter().cloned());
    let root = match &settings.location {
        Some(location) => anchor(location, &config.folder),
        None => context.data_dir()?.join("catalog").display().to_string(),
    };
    let catalog = Catalog::new(stores.locate(&root)?, stores);
    #[cfg(feature = "sql")]
    let engine = dandori_sql::Engine::new(dandori_child::Program::own(["child", "sql"]), &settings);
    let service = Service::new(catalog, settings);
    #[cfg(feature = "sql")]
    let service = service.with_sql(std::sync::Arc::new(engine));
    Ok(service)
}

/// A location that means the same from any working folder.
pub fn anchor(location: &str, folder: &Path) -> String {
    let as_it_is = location.is_empty() || location.contains("://") || LiveTable::is_arn(location);
    if as_it_is { location.to_owned() } else { folder.join(location).display().to_string() }
}
