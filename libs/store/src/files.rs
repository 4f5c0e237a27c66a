//! Files: uploads, artifacts, and what comes with tools' results. Each has the label of its entry.

use aws_lc_rs::digest::{SHA256, digest};
use remit_domain::{About, Action, Actor, Entry, File, FileId, FileRef, FileRole, PrincipalId, SessionId, hex, limits};
use remit_kernel::Record;
use remit_platform::clock;
use remit_wire::Wire;
use uuid::Uuid;

use crate::{Result, TenantTx};

type Row = (Vec<u8>, Option<Uuid>, Option<i64>, Option<Uuid>);

pub struct StoredFile {
    pub about: FileRef,
    /// Until it has one, only its uploader may read it.
    pub entry: Option<(SessionId, Entry)>,
    pub uploaded_by: Option<PrincipalId>,
}

impl StoredFile {
    pub fn make(role: FileRole, name: &str, media_type: &str, body: &[u8]) -> File {
        let (size, sha256) = (body.len() as u64, hex(digest(&SHA256, body).as_ref()));
        let about =
            FileRef { id: clock::new_id(), role, name: name.into(), media_type: media_type.into(), size, sha256 };
        File { about, body: body.into() }
    }
}

impl TenantTx {
    pub async fn upload_file(&mut self, File { about, body }: &File, by: Actor) -> Result<()> {
        let insert = sqlx::query("INSERT INTO files (id, uploaded_by, about, body) VALUES ($1, $2, $3, $4)");
        insert
            .bind(about.id.uuid())
            .bind(by.principal.uuid())
            .bind(about.to_bytes())
            .bind(&**body)
            .execute(self.connection())
            .await?;
        self.audit(Action::FileUpload, Some(by), About::target(format!("file:{}", about.id)));
        Ok(())
    }

    /// Uploads of the principal that wait to be attached.
    pub async fn loose_files(&mut self, owner: PrincipalId) -> Result<i64> {
        let query = sqlx::query_scalar(
            "SELECT count(*) FROM files WHERE uploaded_by = $1 AND seq IS NULL AND session_id IS NULL AND created_at > now() - make_interval(hours => $2)",
        );
        Ok(query.bind(owner.uuid()).bind(limits::UPLOAD_HOURS.cast_signed()).fetch_one(self.connection()).await?)
    }

    /// Gives an upload to a session, once. `None` if the principal has no such upload.
    pub async fn claim_file(&mut self, id: FileId, session: SessionId, owner: PrincipalId) -> Result<Option<FileRef>> {
        let update = sqlx::query_scalar(
            "UPDATE files SET session_id = $2
             WHERE id = $1 AND uploaded_by = $3 AND session_id IS NULL AND created_at > now() - make_interval(hours => $4) RETURNING about",
        );
        let update =
            update.bind(id.uuid()).bind(session.uuid()).bind(owner.uuid()).bind(limits::UPLOAD_HOURS.cast_signed());
        let about: Option<Vec<u8>> = update.fetch_optional(self.connection()).await?;
        Ok(about.as_deref().map(FileRef::from_bytes).transpose()?)
    }

    pub async fn forget_old_uploads(&mut self) -> Result<()> {
        let delete = sqlx::query(
            "DELETE FROM files WHERE seq IS NULL AND session_id IS NULL AND created_at < now() - make_interval(hours => $1)",
        );
        delete.bind(limits::UPLOAD_HOURS.cast_signed()).execute(self.connection()).await?;
        Ok(())
    }

    pub async fn file(&mut self, id: FileId) -> Result<Option<StoredFile>> {
        let query =
            sqlx::query_as("SELECT about, session_id, seq, uploaded_by FROM files WHERE id = $1").bind(id.uuid());
        let row: Option<Row> = query.fetch_optional(self.connection()).await?;
        let Some((about, session, seq, uploaded_by)) = row else { return Ok(None) };
        let entry = match session.map(SessionId::from).zip(seq) {
            Some((session, seq)) => Some((
                session,
                self.entries(session, seq.cast_unsigned(), 1).await?.pop().ok_or("a file has no entry")?,
            )),
            None => None,
        };
        Ok(Some(StoredFile { about: FileRef::from_bytes(&about)?, entry, uploaded_by: uploaded_by.map(Into::into) }))
    }

    /// Those that have an entry, oldest first.
    pub async fn files_of(&mut self, session: SessionId, after: Option<FileId>) -> Result<Vec<FileId>> {
        let query = sqlx::query_scalar(
            "SELECT id FROM files WHERE session_id = $1 AND seq IS NOT NULL AND id > $2 ORDER BY id",
        );
        let query = query.bind(session.uuid()).bind(after.map_or(Uuid::nil(), FileId::uuid));
        let ids: Vec<Uuid> = query.fetch_all(self.connection()).await?;
        Ok(ids.into_iter().map(Into::into).collect())
    }

    pub async fn file_body(&mut self, id: FileId) -> Result<Option<Vec<u8>>> {
        Ok(sqlx::query_scalar("SELECT body FROM files WHERE id = $1")
            .bind(id.uuid())
            .fetch_optional(self.connection())
            .await?)
    }

    /// Stores what comes with a new entry.
    pub(crate) async fn stow(&mut self, session: SessionId, Record { entry, baggage, .. }: &Record) -> Result<()> {
        for attached in entry.files().iter().filter(|file| file.role == FileRole::Attachment) {
            let update = sqlx::query("UPDATE files SET seq = $2 WHERE id = $1");
            update.bind(attached.id.uuid()).bind(entry.seq.cast_signed()).execute(self.connection()).await?;
        }
        let Some(baggage) = baggage else { return Ok(()) };
        for File { about, body } in &baggage.files {
            let insert =
                sqlx::query("INSERT INTO files (id, session_id, seq, about, body) VALUES ($1, $2, $3, $4, $5)");
            let insert = insert.bind(about.id.uuid()).bind(session.uuid()).bind(entry.seq.cast_signed());
            insert.bind(about.to_bytes()).bind(&**body).execute(self.connection()).await?;
        }
        match &baggage.workspace {
            Some(change) => self.save_workspace(session, entry.seq, change).await,
            None => Ok(()),
        }
    }
}
