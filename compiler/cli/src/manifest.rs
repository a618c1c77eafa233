//! Additions to the user's Cargo.toml, which keep all that it has, comments included.

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value, value};

pub struct Manifest {
    path: PathBuf,
    document: DocumentMut,
    has_carriage_returns: bool,
}

/// The manifest of the current folder, as `cargo locate-project` finds it with these flags.
pub fn locate(flags: &[&str]) -> Result<PathBuf> {
    let printed =
        crate::cache::tool(Command::new("cargo").args(["locate-project", "--message-format=plain"]).args(flags))
            .context("`add` works in the folder of a crate or a workspace, which `cargo new` makes")?;
    Ok(dunce::canonicalize(String::from_utf8(printed)?.trim_end())?)
}

impl Manifest {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let text = std::fs::read_to_string(path)?;
            Ok(Self { path: path.to_owned(), document: text.parse()?, has_carriage_returns: text.contains("\r\n") })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn write(&self) -> Result<()> {
        let text = self.document.to_string();
        let text = if self.has_carriage_returns { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text };
        Ok(tflite_aot_compiler::write_files("".as_ref(), &[(self.path.clone(), text)])?)
    }

    /// It is made if it is absent.
    fn table(&mut self, keys: &[&str]) -> Result<&mut dyn TableLike> {
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        let mut is_inline = false;
        for key in keys {
            let mut empty = Table::new();
            empty.set_implicit(true);
            let item =
                table.entry(key).or_insert(if is_inline { value(InlineTable::new()) } else { Item::Table(empty) });
            is_inline = item.is_inline_table();
            table = item
                .as_table_like_mut()
                .with_context(|| format!("`{key}` in {} is not a table", self.path.display()))?;
        }
        Ok(table)
    }

    /// For a package in the folder of its name, beside this manifest. One that has only a workspace offers it to its members.
    pub fn add_dependency(&mut self, package: &str) -> Result<()> {
        let is_virtual = !self.document.contains_key("package");
        let dependencies = self.table(if is_virtual { &["workspace", "dependencies"] } else { &["dependencies"] })?;
        let entry = dependencies.entry(package).or_insert(value(InlineTable::from_iter([("path", package)])));
        let is_ours = entry.get("path").and_then(Item::as_str) == Some(package);
        ensure!(is_ours, "{} has another dependency `{package}`. Choose a name with --name", self.path.display());
        if is_virtual {
            let members = self.table(&["workspace"])?.entry("members").or_insert(value(Array::new()));
            let members = members.as_array_mut().context("the workspace's members are not a list")?;
            if members.iter().all(|member| member.as_str() != Some(package)) {
                members.push(package);
            }
        }
        Ok(())
    }

    /// With the settings of a release build, less any that the user has made.
    pub fn optimize_in_debug_builds(&mut self, package: &str) -> Result<()> {
        let settings: [(&str, Value); 6] = [
            ("opt-level", 3.into()),
            ("debug", false.into()),
            ("debug-assertions", false.into()),
            ("overflow-checks", false.into()),
            ("incremental", false.into()),
            ("codegen-units", 16.into()),
        ];
        let profile = self.table(&["profile", "dev", "package", package])?;
        settings.into_iter().for_each(|(key, setting)| _ = profile.entry(key).or_insert(value(setting)));
        Ok(())
    }
}
