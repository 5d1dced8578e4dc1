package frost

import (
	"encoding/json"
	"errors"
)

// PrefixJobIdentity starts the secret that CI jobs get as CCP_IDENTITY.
const PrefixJobIdentity = "ccpj_"

// A JobIdentity is all that an empty runner needs to pull and attest.
type JobIdentity struct {
	Key     *PrivateKey `json:"-"`
	Name    string      `json:"name"`
	Server  string      `json:"server"`
	Channel string      `json:"channel"`
	Pin     Digest      `json:"pin"` // for [VerifyTrust]
	// Floor and FloorID name the channel's newest bundle when the identity was
	// made. They are zero if it had none.
	Floor   int64  `json:"floor,omitempty"`
	FloorID Digest `json:"floor_id,omitzero"`
}

type sealedJob struct {
	JobIdentity
	Key string `json:"key"`
}

// Export returns the identity as one secret word, "ccpj_...".
func (j JobIdentity) Export() string {
	payload, _ := json.Marshal(sealedJob{j, j.Key.Export()}) // strings and numbers cannot fail
	return seal(PrefixJobIdentity, payload)
}

// ParseJobIdentity reads what [JobIdentity.Export] wrote, ignoring white space.
// No error quotes the secret.
func ParseJobIdentity(text string) (JobIdentity, error) {
	const what = "identity"
	payload, err := unseal(what, PrefixJobIdentity, text)
	if err != nil {
		return JobIdentity{}, err
	}
	var sealed sealedJob
	jsonErr := json.Unmarshal(payload, &sealed)
	j := sealed.JobIdentity
	var keyErr, serverErr error
	j.Key, keyErr = ParseKey(sealed.Key)
	j.Server, serverErr = ParseServerURL(j.Server)
	if errors.Join(jsonErr, keyErr, serverErr, CheckName(j.Name), CheckChannel(j.Channel)) != nil || j.Pin.IsZero() ||
		j.Floor < 0 {
		return JobIdentity{}, invalid(what, "its fields are not those that 'ccp enroll --print-identity' writes")
	}
	return j, nil
}
