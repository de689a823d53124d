//! Reads one room that is not in its network's file, by the same rules as if it were.

use serde_json::{Map, Value};

use super::{NoFiles, load};
use crate::{Community, LOBBY, Network, Room};

/// What such a room cannot have: these belong to the file's history, or outlive a room.
const FILED_ONLY: [&str; 5] = ["id", "each", "was", "knowledge", "schedules"];

impl Network {
    /// Reads the keys of a room for the community at this index, and returns it with any warnings, or else the faults.
    pub fn read_room(
        &self,
        community: usize,
        id: &str,
        mut keys: Map<String, Value>,
    ) -> Result<(Room, Vec<String>), Vec<String>> {
        let home = &self.communities[community];
        let fault = match FILED_ONLY.into_iter().find(|key| keys.contains_key(*key)) {
            Some(key) => Some(format!("a pop-up room cannot have `{key}`")),
            None if !keys.contains_key("area") => Some("a pop-up room needs an `area`".into()),
            None if !home.is_on_the_map() => Some(format!("`{}` is not on the map, so give it an area first", home.id)),
            None => None,
        };
        if let Some(fault) = fault {
            return Err(vec![fault]);
        }
        // Only what the room can refer to is read again, which leaves out the map.
        let inherited = |settings: &crate::Settings| crate::Settings {
            schedules: Default::default(),
            live: Default::default(),
            modules: Default::default(),
            ..settings.clone()
        };
        let (settings, rooms) = (inherited(&home.settings), vec![Room::lobby()]);
        let home = Community {
            id: home.id.clone(),
            name: home.name.clone(),
            was: None,
            area: None,
            site: None,
            settings,
            rooms,
        };
        let (settings, workflows) = (inherited(&self.settings), Default::default());
        let mut bare = Network { area: None, default_room: None, settings, workflows, ..self.around(vec![home]) };
        // A workflow's steps may name agents of other rooms, and only its being there matters here.
        let step = crate::WorkflowStep {
            id: "step".into(),
            act: crate::Act::Sleep("1s".into()),
            after: Vec::new(),
            when: None,
            for_each: None,
            retries: None,
            undo: None,
        };
        let stand_in = |it: &crate::Workflow| crate::Workflow { steps: vec![step.clone()], ..it.clone() };
        bare.workflows = self.workflows.iter().map(|(name, it)| (name.clone(), stand_in(it))).collect();

        let mut file = bare.to_json();
        let known = load(file.to_string().as_bytes(), &NoFiles).map(|it| it.warnings).unwrap_or_default();
        keys.insert("id".into(), id.into());
        let own =
            file["communities"].get(0).cloned().unwrap_or_else(|| serde_json::json!({ "id": Community::home().id }));
        file["communities"] = vec![own].into();
        file["communities"][0]["rooms"] = vec![Value::Object(keys)].into();
        // The file is one line, whose number would tell nobody anything.
        let plain = |lines: Vec<String>| lines.iter().map(|it| it.trim_start_matches("line 1: ").to_owned()).collect();
        let mut loaded = load(file.to_string().as_bytes(), &NoFiles).map_err(|errors| plain(errors.messages()))?;
        loaded.warnings.retain(|warning| !known.contains(warning));
        let room = loaded.network.communities.swap_remove(0).rooms.into_iter().find(|room| room.id != LOBBY);
        let room = room.ok_or_else(|| vec!["every community has its `lobby` already".to_owned()])?;
        let ground = self.communities[community].area.as_ref();
        if room.area.as_ref().zip(ground).is_some_and(|(ours, theirs)| !ours.overlaps(theirs)) {
            loaded.warnings.push("the room lies wholly outside its community; check that the order is lon,lat".into());
        }
        Ok((room, plain(loaded.warnings)))
    }

    /// What would keep such a room, which was read for another version, from opening under this one.
    pub fn faults_of_room(&self, community: usize, room: &Room) -> Vec<String> {
        // Only these name anything of the network's, and reading a room again is slow.
        let names_any =
            !(room.settings.agents.is_empty() && room.settings.live.is_empty() && room.settings.modules.is_empty());
        let Some(Value::Object(mut keys)) = names_any.then(|| crate::export::room(room).into()) else {
            return Vec::new();
        };
        keys.remove("id");
        self.read_room(community, &room.id, keys).err().unwrap_or_default()
    }

    /// The same network, with other communities.
    pub(crate) fn around(&self, communities: Vec<Community>) -> Network {
        Network {
            id: self.id.clone(),
            name: self.name.clone(),
            area: self.area.clone(),
            settings: self.settings.clone(),
            default_room: self.default_room.clone(),
            embeddings: self.embeddings.clone(),
            models: self.models.clone(),
            tools: self.tools.clone(),
            webhooks: self.webhooks.clone(),
            workflows: self.workflows.clone(),
            communities,
            ..*self
        }
    }
}
